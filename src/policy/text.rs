//! Text from Proxmox, a guest or a Node, made safe to show.

const LONGEST: usize = 900;

/// One line of bounded length, with nothing that a terminal or a log parser would act on.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len().min(LONGEST));
    for character in text.chars() {
        if shown.len() >= LONGEST {
            shown.push_str("...");
            break;
        }
        match character {
            ' '..='~' => shown.push(character),
            letter if letter.is_alphanumeric() => shown.push(letter),
            other => shown.extend(other.escape_default()),
        }
    }
    shown
}
