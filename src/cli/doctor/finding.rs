//! What a check found, and how all of them are shown.

use serde::Serialize;

use crate::cli::output::{BAD, BOLD, COMMAND, DIM, DOUBTFUL, GOOD, Page, count, paint};
use crate::policy::printable;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// Nothing to check, or no way to check it.
    Skip,
    Warn,
    Fail,
}

#[derive(Serialize)]
pub struct Finding {
    section: String,
    check: &'static str,
    pub status: Status,
    detail: String,
    fix: Option<String>,
    commands: Vec<String>,
}

impl Finding {
    fn new(check: &'static str, status: Status, detail: &str, fix: Option<&str>) -> Self {
        let (detail, fix) = (printable(detail), fix.map(printable));
        Self { section: String::new(), check, status, detail, fix, commands: Vec::new() }
    }

    pub fn ok(check: &'static str, detail: impl AsRef<str>) -> Self {
        Self::new(check, Status::Ok, detail.as_ref(), None)
    }

    pub fn skip(check: &'static str, detail: impl AsRef<str>) -> Self {
        Self::new(check, Status::Skip, detail.as_ref(), None)
    }

    pub fn warn(check: &'static str, detail: impl AsRef<str>, fix: impl AsRef<str>) -> Self {
        Self::new(check, Status::Warn, detail.as_ref(), Some(fix.as_ref()))
    }

    pub fn fail(check: &'static str, detail: impl AsRef<str>, fix: impl AsRef<str>) -> Self {
        Self::new(check, Status::Fail, detail.as_ref(), Some(fix.as_ref()))
    }

    /// Turns a warning into a failure.
    pub fn fatal_if(self, is_fatal: bool) -> Self {
        Self { status: if is_fatal { Status::Fail } else { self.status }, ..self }
    }

    pub fn run(mut self, commands: impl IntoIterator<Item = String>) -> Self {
        self.commands.extend(commands.into_iter().map(|command| printable(&command)));
        self
    }

    fn rows(&self) -> Vec<[String; 3]> {
        let mark = match self.status {
            Status::Ok => paint(GOOD, "ok  "),
            Status::Skip => paint(DIM, "--  "),
            Status::Warn => paint(DOUBTFUL, "warn"),
            Status::Fail => paint(BAD, "FAIL"),
        };
        let fix = self.fix.iter().map(|fix| format!("{} {fix}", paint(BOLD, "Fix:")));
        let commands = self.commands.iter().map(|line| format!("  {}", paint(COMMAND, line)));
        let advice = fix.chain(commands).map(|line| [String::new(), String::new(), line]);
        // One width for every section, so that the whole page lines up.
        [[mark, format!("{:13}", self.check), self.detail.clone()]]
            .into_iter()
            .chain(advice)
            .collect()
    }
}

#[derive(Default, Serialize)]
pub struct Diagnosis {
    checks: Vec<Finding>,
    pub failures: usize,
    warnings: usize,
}

impl Diagnosis {
    pub fn add(&mut self, section: &str, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            self.failures += usize::from(finding.status == Status::Fail);
            self.warnings += usize::from(finding.status == Status::Warn);
            self.checks.push(Finding { section: section.into(), ..finding });
        }
    }

    pub fn write(&self, page: &mut Page) {
        for section in self.checks.chunk_by(|one, next| one.section == next.section) {
            page.section(&section[0].section, section.iter().flat_map(Finding::rows));
        }
        page.gap();
        let warnings = count(self.warnings, "warning");
        page.line(match (self.failures, self.warnings) {
            (0, 0) => paint(GOOD, "No check failed."),
            (0, _) => paint(DOUBTFUL, format!("No check failed; {warnings}.")),
            (failures, _) => {
                paint(BAD, format!("{} failed; {warnings}.", count(failures, "check")))
            }
        });
    }
}
