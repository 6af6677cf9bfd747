//! The parts of a release that cannot be seen from outside. `tests/e2e/released/` has all others,
//! and the fixtures.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};
use strum::IntoEnumIterator;

use crate::config;
use crate::domain::{Code, Severity};
use crate::settings::Settings;

fn fixture(name: &str) -> String {
    let project = std::env::var_os("CARGO_MANIFEST_DIR").expect("run the tests through cargo");
    std::fs::read_to_string(PathBuf::from(project).join("tests/e2e/released/fixtures").join(name))
        .unwrap()
}

#[derive(Deserialize)]
struct Released {
    keys: BTreeMap<String, Key>,
    aliases: BTreeMap<String, String>,
    tolerated: Vec<String>,
}

#[derive(Deserialize)]
struct Key {
    default: Value,
    others: Vec<Value>,
}

fn released() -> Released {
    serde_saphyr::from_str(&fixture("settings.yaml")).unwrap()
}

/// A file with at most one setting.
type File<'a> = Option<(&'a str, &'a Value)>;

/// `None` after a fault or a warning.
fn load(setting: File) -> Option<Settings> {
    let mut file = json!({"clusters": [
        {"region": "lab", "url": "https://pve", "token_id": "a@pve!b", "token_secret": "c"},
    ]});
    if let Some((path, value)) = setting {
        *path.split('.').fold(&mut file, |inner, key| &mut inner[key]) = value.clone();
    }
    let config = config::parse(file.to_string().as_bytes(), "config.yaml").ok()?;
    config.warnings.is_empty().then_some(config.settings)
}

/// The keys that `load` does not read as the release did.
fn misread(released: &Released, load: impl Fn(File) -> Option<Settings>) -> BTreeSet<&str> {
    let unset = load(None);
    let (mut misread, mut seen) = (BTreeSet::new(), vec![None, unset.clone()]);
    for (path, key) in &released.keys {
        if load(Some((path, &key.default))) != unset {
            misread.insert(&**path);
        }
        for value in &key.others {
            let settings = load(Some((path, value)));
            if seen.contains(&settings) {
                misread.insert(path);
            }
            seen.push(settings);
        }
    }
    for (alias, path) in &released.aliases {
        let differs = |value| load(Some((alias, value))) != load(Some((path, value)));
        if released.keys[path].others.iter().any(differs) {
            misread.insert(alias);
        }
    }
    let draws_a_warning = |path: &&String| load(Some((path, &json!(9999)))) != unset;
    misread.extend(released.tolerated.iter().filter(draws_a_warning).map(String::as_str));
    misread
}

#[test]
fn every_setting_is_read_and_has_its_default() {
    assert_eq!(misread(&released(), load), BTreeSet::new());
}

#[test]
fn a_key_that_is_ignored_or_renamed_is_missed() {
    let released = released();
    for path in released.keys.keys().chain(released.aliases.keys()) {
        let ignoring = |file: File| load(file.filter(|(key, _)| key != path));
        assert!(misread(&released, ignoring).contains(&**path), "{path}");
    }
    // The first is then a fault, and the second only a warning.
    for path in ["deletion.grace", "features.ha_group", "features.controllerVmID"] {
        let unknown = format!("{path}_of_old");
        let renaming =
            |file: File| load(file.map(|(key, it)| (if key == path { &unknown } else { key }, it)));
        assert_eq!(misread(&released, renaming), [path].into());
    }
}

#[test]
fn a_changed_default_is_missed() {
    let mut released = released();
    released.keys.get_mut("deletion.grace").unwrap().default = json!("61s");
    assert_eq!(misread(&released, load), ["deletion.grace"].into());
}

#[test]
fn every_reason_keeps_its_name_and_type() {
    let line = |code: Code| {
        let kind = match code.severity() {
            Severity::Quiet => "none",
            Severity::Normal => "Normal",
            Severity::Warning => "Warning",
        };
        // Logs, metrics and Events each spell it by a trait of their own.
        assert_eq!(
            (json!(code), <&str>::from(code)),
            (json!(code.to_string()), &*code.to_string())
        );
        format!("{code} {kind}")
    };
    let present: BTreeSet<_> = Code::iter().map(line).collect();
    let released = fixture("reasons.txt");
    let released: Vec<_> = released.lines().filter(|line| !line.starts_with('#')).collect();
    let lost: Vec<_> = released.iter().filter(|line| !present.contains(**line)).collect();
    assert!(!released.is_empty() && lost.is_empty(), "a release had these reasons: {lost:?}");
}
