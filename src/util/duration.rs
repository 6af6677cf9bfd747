//! Durations, in the file and on the command line.

use std::time::Duration;

use jiff::SignedDuration;

/// Small enough that timers can add many times this to an `Instant`.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

/// Reads `500ms`, `10s`, `1m30s`, `1.5h` or `0`. The error says what to write, and never quotes `text`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    // `1,000ms` and `1:30:00` could each be meant in two ways.
    let parsed = text.parse::<SignedDuration>().ok().filter(|_| !text.contains([',', ':']));
    let signed = parsed.ok_or("write a number with ms, s, m or h, such as 10s or 1m30s")?;
    Duration::try_from(signed)
        .ok()
        .filter(|duration| *duration <= LONGEST)
        .ok_or_else(|| "write a duration from 0s to 8760h".to_owned())
}
