//! Text for messages.

use std::fmt::Display;

const LONGEST: usize = 900;
/// Items named before "and 7 more".
const MOST_LISTED: usize = 8;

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

/// `1 Node`, `2 Nodes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let named: Vec<_> = items.by_ref().take(MOST_LISTED).map(|item| item.to_string()).collect();
    match items.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_cut_short() {
        assert_eq!(some_of(1..=2), "1, 2");
        assert_eq!(some_of(1..=11), "1, 2, 3, 4, 5, 6, 7, 8 and 3 more");
    }
}
