//! One configuration, as editors, shells and templates save it.

use super::*;

const CLEAN: &str = "\
clusters:
  - region: lab
    url: https://pve1.example.com:8006/api2/json
    token_id: kubernetes@pve!nodes
    token_secret: s3cret
features:
  ha_group: true
";

const JSON: &str = r#"{
	"clusters":[{"region":"lab","url":"https:\/\/pve1.example.com:8006",
	"token_id":"kubernetes\u0040pve!nodes","token_secret":"s3cret","username":null}],
	"features":{"ha_group":true}
}"#;

const MERGED: &str = "\
x-token: &token {token_id: kubernetes@pve!nodes, token_secret: &secret s3cret, region: other}
x-site: &site {url: 'https://pve1.example.com:8006', token_id: loses@pve!late}
clusters:
  - region: lab
    <<: [*token, *site]
    token_secret: *secret
features: {ha_group: true}
";

#[track_caller]
fn assert_reads_as_clean(file: impl AsRef<[u8]>) {
    let meaning = |config: Config| {
        let credentials = exposed(&config.clusters[0].credentials);
        (format!("{:?}", config.clusters), credentials, config.settings)
    };
    assert_eq!(meaning(accepted(file)), meaning(accepted(CLEAN)));
}

#[test]
fn encodings_and_line_endings() {
    for ending in ["\n", "\r\n", "\r", "  \n", "\t\n", "\n\n"] {
        let text = CLEAN.replace('\n', ending);
        assert_reads_as_clean(&text);
        assert_reads_as_clean(text.trim_end());
        assert_reads_as_clean(format!("\u{feff}{text}"));
        assert_reads_as_clean(format!("\u{feff}\u{feff}{text}"));
        assert_reads_as_clean(utf16(&text, u16::to_le_bytes));
        assert_reads_as_clean(utf16(&text, u16::to_be_bytes));
    }
}

#[test]
fn comments_and_document_markers() {
    assert_reads_as_clean(CLEAN.replace('\n', " # größer: [\n"));
    assert_reads_as_clean(CLEAN.replace('\n', &"\n# switched: off\n".repeat(200)));
    assert_reads_as_clean(format!("%YAML 1.1\n---\n{CLEAN}...\n"));
    assert_reads_as_clean(format!("---\n# rendered\n---\n{CLEAN}---\n"));
    assert_eq!(accepted(format!("{CLEAN}---\n")).warnings, []);
    assert_warned(format!("{CLEAN}---\ndeletion: {{}}"), "line 9: only the first YAML document");
}

#[test]
fn spellings_of_values() {
    for yes in ["'true'", "\"true\"", "True", "TRUE", "yes", "on", "Y", "!!bool true"] {
        assert_reads_as_clean(CLEAN.replace("true", yes));
    }
    for secret in ["'s3cret'", "\"s3cret\\n\"", "|\n      s3cret", ">-\n      s3cret", "\ts3cret"] {
        assert_reads_as_clean(CLEAN.replace("s3cret", secret));
    }
}

#[test]
fn empty_keys_that_a_template_left() {
    let empty = "lab\n    username: ''\n    password:\n    token_id_file: \"\"\n    ca_file: ~";
    assert_reads_as_clean(CLEAN.replace("lab", empty));
}

#[test]
fn json() {
    assert_reads_as_clean(JSON);
    assert_reads_as_clean(JSON.replacen('{', r#"{"deletion":{"max_per_minute":10.0},"#, 1));
    assert_reads_as_clean(JSON.replace(['\n', '\t'], ""));
}

#[test]
fn anchors_and_merge_keys() {
    assert_reads_as_clean(MERGED);
}

#[test]
fn forms_that_cannot_be_read_name_their_cause() {
    assert_refused([CLEAN.as_bytes(), b"# gr\xf6\xdfer"].concat(), "not UTF-8 on line 8");
    assert_refused([utf16(CLEAN, u16::to_be_bytes), vec![0]].concat(), "not UTF-16BE on line 8");
    assert_refused(&utf16(CLEAN, u16::to_le_bytes)[2..], "UTF-16 without a byte order mark");
    assert_refused(CLEAN.replace("    url", "\turl"), "indent with spaces, not tabs");
    assert_refused(CLEAN.replace("region: ", "region:\u{a0}"), "replace the no-break spaces");
    assert_refused(format!("```yaml\n{CLEAN}```"), "remove the Markdown fence");
    assert_refused(JSON.replacen('{', "{\n// note", 1), "start a comment with #");
    assert_refused(format!("// note\n{JSON}").replace("\":", "\": "), "start a comment with #");
    assert_refused(CLEAN.replace("s3cret", "@s3cret"), "quote a value that starts with");
    assert_refused(CLEAN.replace("s3cret", "{{ secret }}"), "fill in any `{{ template }}`");
    assert_refused(CLEAN.replace("  - ", "    "), "line 1: clusters: expected a list");
    assert_refused(CLEAN.replace("s3cret", "*nowhere"), "line 5: invalid YAML");
    assert_refused(format!("{CLEAN}<<: text"), "line 8: only mappings can be merged");
}

#[test]
fn a_slip_never_drops_a_setting_with_a_mere_warning() {
    let off = "deletion:\n  enabled: false";
    let indented = format!("  {}\n", CLEAN.trim_end().replace('\n', "\n  "));
    assert_refused(format!("{indented}{off}"), "line 8: the YAML document ends before");
    assert_refused(format!("{JSON}\n{off}"), "line 6: the YAML document ends before");
    assert_refused(format!("{CLEAN}...\n{off}"), "line 9: the YAML document ends before");
    assert_refused(format!("{CLEAN}{}", off.replace("  ", "\u{a0}")), "line 9: wrongly indented");
}
