//! Files that would cost too much memory, time or stack.

use super::*;
use crate::config::load;
use crate::config::text::MAX_FILE_BYTES;
use crate::config::yaml::{MAX_ALIASES, MAX_DEPTH, MAX_VALUES};

#[test]
fn size() {
    let padded = |size: usize| format!("{MINIMAL}{}", "#".repeat(size - MINIMAL.len()));
    let folder = TempDir::new().unwrap();
    assert!(load(&write(&folder, "full", padded(MAX_FILE_BYTES))).is_ok());
    let over = write(&folder, "over", padded(MAX_FILE_BYTES + 1));
    assert_only(load(&over).unwrap_err().iter(), "larger than 1 MiB");
    assert_refused(minimal_and(&format!("    ca_file: {over:?}")), "larger than 1 MiB");
}

#[test]
fn aliases() {
    let file = |count| minimal_and(&format!("x: [&a 1{}]", ", *a".repeat(count)));
    accepted(file(MAX_ALIASES));
    assert_refused(file(MAX_ALIASES + 1), "line 6: more than 1000 aliases");
    assert_refused(minimal_and("x: &a [*a]"), "line 6: an alias is inside its own anchor");
}

#[test]
fn aliases_that_multiply() {
    for (open, close) in [("[", "]"), ("{<<: [", "]}")] {
        let mut file = minimal_and(&format!("a0: &a0 {{k: [{}]}}", "x,".repeat(3000)));
        for level in 1..10 {
            let copies = format!("*a{},", level - 1).repeat(9);
            file += &format!("a{level}: &a{level} {open}{copies}{close}\n");
        }
        assert_refused(file, "with aliases expanded");
    }
    let long = format!("x: [&a {}{}]", "x".repeat(100_000), ", *a".repeat(50));
    assert_refused(minimal_and(&long), "4 MiB, with aliases expanded");
}

#[test]
fn values() {
    let file = minimal_and(&format!("x: [{}]", "1,".repeat(MAX_VALUES)));
    assert_refused(file, "more than 20000 keys and values");
}

#[test]
fn depth() {
    let nested = |depth, inner| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth));
    accepted(minimal_and(&format!("x: {}", nested(MAX_DEPTH, ""))));
    assert_refused(minimal_and(&format!("x: {}", nested(MAX_DEPTH + 1, ""))), "32 levels deep");
    let stacked = format!("x: &a {}\ny: {}", nested(20, ""), nested(20, "*a"));
    assert_refused(minimal_and(&stacked), "line 7: nested more than 32 levels deep");
    for opening in ["[", "{a: ", "- ", "? "] {
        assert_refused(opening.repeat(100_000), "line 1: ");
    }
}
