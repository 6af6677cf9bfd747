//! Seeded property tests of every parser in this module.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{MINIMAL, SECRET, accepted, cluster_with, exposed, minimal_and, utf16};
use crate::config::cidr::{CidrEntry, parse_list};
use crate::config::{parse, text};
use crate::settings::Selector;
use crate::testing::seeded;
use crate::util::{is_label_key, is_label_value, parse_duration};

const LABEL_NAME: &str = "[A-Za-z0-9]([A-Za-z0-9._-]{0,61}[A-Za-z0-9])?";
const YAML_PIECE: &str = "[-:,#&*!|>'\"%@`?{}\\[\\] \t\r\né]|: |- |<<: |&a |\\*a|\n  |---\n";

/// An entry of a CIDR list, and its meaning if it has one.
fn cidr_entry() -> impl Strategy<Value = (String, Option<CidrEntry>)> {
    let valid = (any::<IpAddr>(), 0..=128_u8, select(&["", "!", "! "][..])).prop_map(
        |(address, length, mark)| {
            let length = if address.is_ipv4() { length % 33 } else { length };
            let network = IpNet::new(address, length).unwrap().trunc();
            let rule = CidrEntry { network, excluded: !mark.is_empty() };
            (format!("{mark}{address}/{length}"), Some(rule))
        },
    );
    let invalid = "!?([a-z0-9.:]{1,12}|10\\.0\\.0\\.0/(33|x|))".prop_map(|text| (text, None));
    prop_oneof![3 => valid, 1 => invalid]
}

/// A requirement on `key`, and whether a label of that `value` meets it.
fn requirement(operator: u8, key: &str, value: Option<&str>) -> (String, bool) {
    match operator {
        0 => (key.to_owned(), value.is_some()),
        1 => (format!("! {key}"), value.is_none()),
        2 => (format!("{key}=x"), value == Some("x")),
        3 => (format!("{key} == x"), value == Some("x")),
        4 => (format!("{key}!=x"), value != Some("x")),
        5 => (format!("{key}="), value == Some("")),
        6 => (format!("{key} in (x, y)"), matches!(value, Some("x" | "y"))),
        _ => (format!("{key} notin(x,y)"), !matches!(value, Some("x" | "y"))),
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn cidr_lists_keep_valid_entries_and_locate_the_rest(
        entries in vec((cidr_entry(), "[, \t\n]{1,3}"), 0..8),
    ) {
        let list: String = entries.iter().flat_map(|((text, _), gap)| [&**text, &**gap]).collect();
        let meanings = || entries.iter().map(|((_, rule), _)| *rule);
        let invalid = (1..).zip(meanings()).filter(|(_, rule)| rule.is_none()).map(|(at, _)| at);
        prop_assert_eq!(parse_list(&list), (meanings().flatten().collect(), invalid.collect()));
    }

    #[test]
    fn durations_add_up(h in 0..8000_u64, m in 0..999_u64, s in 0..999_u64, ms in 0..9999_u64) {
        let expected = Duration::from_millis(((h * 60 + m) * 60 + s) * 1000 + ms);
        prop_assert_eq!(parse_duration(&format!("{h}h{m}m{s}s{ms}ms")), Ok(expected));
    }

    #[test]
    fn any_duration_fits_a_timer(text in "([-+ ]?[0-9]{0,21}[.,]?[0-9]?(h|m|s|ms|µs|d|)){1,2}") {
        let year = Duration::from_secs(8760 * 3600);
        prop_assert!(parse_duration(&text).unwrap_or_default() <= year);
    }

    #[test]
    fn selectors_match_when_every_requirement_does(
        wanted in vec((0..8_u8, "a|in|x\\.io/b"), 1..4),
        labels in btree_map("a|in|x\\.io/b", "[xyz]?", 0..3),
    ) {
        let (parts, met): (Vec<_>, Vec<_>) = wanted
            .iter()
            .map(|(operator, key)| requirement(*operator, key, labels.get(key).map(|v| &**v)))
            .unzip();
        let selector: Selector = parts.join(", ").parse().unwrap();
        prop_assert_eq!(selector.matches(&labels), !met.contains(&false));
        prop_assert_eq!(selector.reads("a"), wanted.iter().any(|(_, key)| key == "a"));
    }

    #[test]
    fn no_slip_turns_a_selector_into_one_that_takes_every_node(text in "[a=(), é]{0,8}| in ") {
        let selected = text.parse::<Selector>().is_ok_and(|own| own.matches(&BTreeMap::new()));
        prop_assert!(!selected);
    }

    #[test]
    fn label_names_take_only_their_own_characters(
        name in LABEL_NAME,
        stray in "[^A-Za-z0-9._/-]",
        edge in "[._-]",
        at in any::<Index>(),
    ) {
        let prefixed = format!("example.com/{name}");
        prop_assert!(is_label_value(&name) && is_label_key(&name) && is_label_key(&prefixed));
        let (head, tail) = name.split_at(at.index(name.len()));
        for bad in [
            format!("{head}{stray}{tail}"),
            format!("{edge}{name}"),
            format!("{name}{edge}"),
            format!("{name:a<64}"),
            format!("Example.com/{name}"),
            format!("a/{prefixed}"),
        ] {
            prop_assert!(!is_label_value(&bad) && !is_label_key(&bad), "{}", bad);
        }
    }

    #[test]
    fn text_survives_every_encoding(content in "\\PC{0,40}") {
        for bytes in [
            format!("\u{feff}{content}").into_bytes(),
            utf16(&content, u16::to_le_bytes),
            utf16(&content, u16::to_be_bytes),
        ] {
            prop_assert_eq!(&text::decode(&bytes).unwrap(), &content);
        }
    }

    #[test]
    fn credentials_arrive_as_written(
        user in "[a-z][a-z.@-]{0,8}@[a-z]{2,5}",
        name in "[a-z][a-z0-9._-]{1,8}",
        password in "[!-~]\\PC{0,20}",
    ) {
        let quoted = password.replace('\'', "''");
        let login = accepted(cluster_with(&format!("username: {user}, password: '{quoted}'")));
        let id = format!("{user}!{name}");
        let token = accepted(cluster_with(&format!("token_id: {id}, token_secret: {SECRET}")));
        prop_assert_eq!(exposed(&login.clusters[0].credentials), [user, password]);
        prop_assert_eq!(exposed(&token.clusters[0].credentials), [&*id, SECRET]);
    }

    #[test]
    fn urls_are_normalised_once_and_for_all(path in "(/|/api2|/json|/pve|/\\.\\.|#x){0,5}") {
        let normalised = |path: &str| {
            accepted(MINIMAL.replace("/api2/json", path)).clusters[0].urls[0].path().to_owned()
        };
        let first = normalised(&path);
        prop_assert!(first.ends_with("/api2/json"));
        prop_assert_eq!(normalised(&first), first);
    }

    #[test]
    fn any_bytes_get_a_reason(bytes in vec(any::<u8>(), 0..64)) {
        prop_assert!(parse(&bytes, "config.yaml").unwrap_err().iter().any(|fault| !fault.warning));
    }

    #[test]
    fn a_damaged_file_gets_located_messages_without_its_secret(
        edits in vec((any::<Index>(), 0..3_usize, YAML_PIECE), 1..5),
    ) {
        let mut file: Vec<char> = minimal_and("deletion: {grace: 1m}").chars().collect();
        for (at, removed, piece) in edits {
            let at = at.index(file.len() - removed);
            file.splice(at..at + removed, piece.chars());
        }
        let findings = match parse(String::from_iter(file).as_bytes(), "config.yaml") {
            Ok(config) => config.warnings,
            Err(faults) => {
                prop_assert!(faults.iter().any(|fault| !fault.warning));
                faults.iter().cloned().collect()
            }
        };
        for finding in findings {
            let shown = finding.to_string();
            prop_assert!(finding.line.is_some() || finding.key.is_some(), "{}", shown);
            prop_assert!(!shown.contains(char::is_control), "{:?}", shown);
            prop_assert!(SECRET.split('-').all(|part| !shown.contains(part)), "{}", shown);
        }
    }
}
