//! Reads commands and flags out of a help text, and leaves out its wording.

use super::surface::{Surface, lost_by};

pub fn commands(help: &str) -> impl Iterator<Item = &str> {
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    listed.map_while(|line| line.split_whitespace().next())
}

pub fn flags(help: &str) -> Surface {
    let entries = help.lines().take_while(|line| *line != "Examples:").map(str::trim);
    entries.filter(|line| line.starts_with(['-', '<'])).flat_map(flag).collect()
}

fn flag(entry: &str) -> Vec<String> {
    let (usage, text) = entry.split_once("  ").unwrap_or((entry, ""));
    let (short, usage) = usage.split_once(", ").map_or((None, usage), |it| (Some(it.0), it.1));
    let (name, kind) = match usage.split_once(' ') {
        _ if usage.starts_with('<') => ("ARGUMENT", "is required"),
        Some((name, _)) => (name, "takes a value"),
        None => (usage, "is a switch"),
    };
    let mut facts = vec![kind.to_owned()];
    facts.extend(short.map(|short| format!("is also {short}")));
    for (title, note) in text.split('[').filter_map(|it| it.split_once(']')?.0.split_once(": ")) {
        let verb = match title {
            "alias" | "aliases" => "is also",
            "possible values" => "accepts",
            // One with a space is a description.
            "default" if !note.contains(' ') => "defaults to",
            _ => continue,
        };
        facts.extend(note.split(", ").map(|word| format!("{verb} {word}")));
    }
    facts.iter().map(|fact| format!("{name} {fact}")).collect()
}

const SAMPLE: &str = "\
Commands:
  run   Serve
  plan  Show

Options:
      --config <FILE>    The file [default: the release's] [alias: --cloud-config]
  -o, --output <FORMAT>  The form [default: text] [possible values: text, json]
      --dry-run          Change nothing
";

#[test]
fn each_part_of_a_flag_is_missed() {
    for (from, to, lost) in [
        ("--dry-run", "--dry", "--dry-run is a switch"),
        ("--dry-run ", "--dry-run <BOOL>", "--dry-run is a switch"),
        (" [alias: --cloud-config]", "", "--config is also --cloud-config"),
        ("-o, ", "    ", "--output is also -o"),
        ("default: text", "default: json", "--output defaults to text"),
        ("text, json", "text", "--output accepts json"),
    ] {
        assert_eq!(lost_by(flags, SAMPLE, from, to), [lost]);
    }
    let commands = |help: &str| commands(help).map(String::from).collect();
    assert_eq!(lost_by(commands, SAMPLE, "plan", "preview"), ["plan"]);
}

#[test]
fn additions_and_new_wording_pass() {
    for (from, to) in [
        ("text, json", "text, wide, json"),
        ("alias: --cloud-config", "aliases: --file, --cloud-config"),
        ("    --dry-run", "-d, --dry-run"),
        ("Options:", "Options:\n      --context <NAME>  Which"),
        ("the release's", "that of the installation"),
        ("<FILE>", "<PATH>"),
    ] {
        assert_eq!(lost_by(flags, SAMPLE, from, to), [""; 0]);
    }
}
