//! The figures and their verdicts, as a table and as JSON.

use comfy_table::Table;
use comfy_table::presets::ASCII_MARKDOWN;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Default)]
pub struct Report(Vec<Row>);

#[derive(Serialize)]
pub struct Row {
    measure: String,
    unit: &'static str,
    pub median: f64,
    samples: Vec<f64>,
    target: Option<Target>,
    met: Option<bool>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    AtMost(f64),
    Under(f64),
    AtLeast(f64),
}

/// By nearest rank, so it is always one of the samples.
pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100).max(1) - 1]
}

impl Report {
    pub fn add(
        &mut self,
        measure: impl Into<String>,
        unit: &'static str,
        samples: impl IntoIterator<Item = f64>,
    ) -> &mut Row {
        let (measure, samples) = (measure.into(), Vec::from_iter(samples));
        eprintln!("  {measure}: {samples:.3?} {unit}");
        let median = percentile(&samples, 50);
        self.0.push_mut(Row { measure, unit, median, samples, target: None, met: None })
    }

    pub fn table(&self) -> Table {
        let mut table = Table::new();
        table.load_style(ASCII_MARKDOWN).set_header(["Measure", "Median", "Target", "Verdict"]);
        table.add_rows(self.0.iter().map(Row::cells));
        table
    }

    pub fn json(&self) -> Value {
        let cores = std::thread::available_parallelism().map(usize::from).ok();
        json!({"version": env!("CARGO_PKG_VERSION"), "cores": cores, "figures": self.0})
    }
}

impl Row {
    pub fn target(&mut self, target: Target) -> &mut Self {
        self.target = Some(target);
        self.met = Some(match target {
            Target::AtMost(limit) => self.median <= limit,
            Target::Under(limit) => self.median < limit,
            Target::AtLeast(limit) => self.median >= limit,
        });
        self
    }

    fn cells(&self) -> [String; 4] {
        let amount = |value: f64| {
            let decimals = if value.fract() == 0.0 || value >= 100.0 { 0 } else { 2 };
            format!("{value:.decimals$} {}", self.unit).trim_end().to_owned()
        };
        let target = self.target.map(|target| match target {
            Target::AtMost(limit) => format!("at most {}", amount(limit)),
            Target::Under(limit) => format!("under {}", amount(limit)),
            Target::AtLeast(limit) => format!("at least {}", amount(limit)),
        });
        let verdict = self.met.map(|met| if met { "met" } else { "MISSED" });
        [
            self.measure.clone(),
            amount(self.median),
            target.unwrap_or_default(),
            verdict.unwrap_or_default().into(),
        ]
    }
}
