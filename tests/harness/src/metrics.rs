//! One scrape of `/metrics`.

#[derive(Clone, Debug)]
pub struct Metrics {
    pub text: String,
}

impl Metrics {
    /// The sum of the series called `name` that have all of `labels`; `None` if there is none.
    pub fn find(&self, name: &str, labels: &[(&str, &str)]) -> Option<f64> {
        let wanted: Vec<_> =
            labels.iter().map(|(key, value)| format!(r#"{key}="{value}""#)).collect();
        let sample = |line: &str| {
            let (series, value) = line.rsplit_once(' ')?;
            let (found, labels) = series.split_once('{').unwrap_or((series, ""));
            let has = |label: &String| labels.split([',', '}']).any(|present| present == label);
            (found == name && wanted.iter().all(has)).then(|| value.parse::<f64>().ok())?
        };
        self.text.lines().filter_map(sample).reduce(|sum, value| sum + value)
    }

    /// Like [`find`](Self::find), with 0 for a counter that has not been touched yet.
    pub fn sum(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        self.find(name, labels).unwrap_or_default()
    }
}
