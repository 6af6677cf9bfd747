//! A surface is a set of lines, each of which states one thing that users rely on. So whatever is
//! removed, renamed or retyped loses a line, and an addition loses none.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use harness::{eventually, repository};
use serde::de::DeserializeOwned;

pub type Surface = BTreeSet<String>;

fn path(name: &str) -> PathBuf {
    repository().join("tests/e2e/released/fixtures").join(name)
}

pub fn fixture(name: &str) -> String {
    fs::read_to_string(path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

pub fn parsed_fixture<T: DeserializeOwned>(name: &str) -> T {
    serde_saphyr::from_str(&fixture(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// Without blank lines and comments.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// The lines of `released` that `present` lacks.
pub fn lost<'a>(released: &'a str, present: &Surface) -> Vec<&'a str> {
    lines(released).filter(|line| !present.contains(*line)).collect()
}

/// `released`, followed by what `present` adds to it.
fn extended(released: &str, present: &Surface) -> String {
    let known: BTreeSet<_> = lines(released).collect();
    let added = present.iter().filter(|line| !known.contains(line.as_str()));
    added.fold(released.to_owned(), |text, line| text + line + "\n")
}

/// The error lists what the fixture `name` has lost. `PIN_RELEASE` first adds what is new to it.
pub fn compare(name: &str, present: &Surface) -> Result<(), Vec<String>> {
    if std::env::var_os("PIN_RELEASE").is_some() {
        fs::write(path(name), extended(&fixture(name), present)).unwrap();
    }
    let released = fixture(name);
    assert!(lines(&released).next().is_some(), "{name} pins nothing");
    let lost: Vec<_> = lost(&released, present).into_iter().map(String::from).collect();
    if lost.is_empty() { Ok(()) } else { Err(lost) }
}

#[track_caller]
pub fn assert_kept(name: &str, present: &Surface) {
    if let Err(lost) = compare(name, present) {
        panic!("a release had these lines of {name}, which are no longer true: {lost:#?}");
    }
}

/// [`assert_kept`], for what a replica does in the background.
pub async fn until_kept(name: &str, present: impl AsyncFn() -> Surface) {
    let what = format!("the lines of {name}, which a release had, are true");
    eventually(&what, async || compare(name, &present().await)).await;
}

/// For the tests of a reader: what is lost if `from` becomes `to` in its `input`.
#[track_caller]
pub fn lost_by(read: impl Fn(&str) -> Surface, input: &str, from: &str, to: &str) -> Vec<String> {
    assert!(input.contains(from), "{from} is not in the input");
    let released = extended("", &read(input));
    lost(&released, &read(&input.replace(from, to))).into_iter().map(String::from).collect()
}

fn words(text: &str) -> Surface {
    text.split_whitespace().map(String::from).collect()
}

#[test]
fn a_removal_and_a_renaming_are_losses_and_an_addition_is_none() {
    let released = "# A comment\n\none\ntwo\n";
    assert_eq!(lost(released, &words("one")), ["two"]);
    assert_eq!(lost(released, &words("one twofold")), ["two"]);
    assert_eq!(lost(released, &words("one two three")), [""; 0]);
}

#[test]
fn pinning_adds_lines_and_never_drops_one() {
    assert_eq!(extended("# Why\nold\nkept\n", &words("kept new")), "# Why\nold\nkept\nnew\n");
}
