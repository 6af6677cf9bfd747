//! The likely cause of a YAML syntax error, which the parser's own words rarely give away.

pub const FALSE_SPACE_FIX: &str =
    "replace the no-break spaces, as copied from a web page, with plain ones";

/// Looks like a space, but is text to YAML.
pub fn is_false_space(c: char) -> bool {
    c.is_whitespace() && !c.is_ascii()
}

/// The parser often stops a line before the slip, or up to two after it.
pub fn fix(text: &str, line: usize) -> &'static str {
    let nearby = text.lines().skip(line.saturating_sub(3)).take(4);
    nearby.filter_map(slip).next().unwrap_or(
        "check indentation, quotes and the space after each colon, on this line and around it",
    )
}

fn slip(line: &str) -> Option<&'static str> {
    let line = line.trim_start_matches(' ');
    let content = line.trim_start();
    if content.starts_with('#') {
        None
    } else if line.contains(is_false_space) {
        Some(FALSE_SPACE_FIX)
    } else if content.starts_with("```") {
        Some("remove the Markdown fence")
    } else if content.starts_with("//") || content.starts_with("/*") {
        Some("start a comment with #")
    } else if [": !", ": *", ": @", ": %", ": `"].iter().any(|start| content.contains(start)) {
        Some("quote a value that starts with !, *, @, % or `")
    } else if line.starts_with('\t') && content.starts_with(|c: char| c.is_alphabetic() || c == '-')
    {
        Some("indent with spaces, not tabs")
    } else {
        None
    }
}
