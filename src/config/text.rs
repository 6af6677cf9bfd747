//! Small text files, in the encodings that editors and shells save them in.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub const MAX_FILE_BYTES: usize = 1 << 20;

/// Stops one byte past the limit, which is enough for [`decode`] to refuse the file.
pub fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The error completes a sentence about the file, and does not name it.
pub fn read(path: &Path) -> Result<String, String> {
    decode(&read_bounded(path).map_err(|error| format!("cannot be read: {error}"))?)
}

/// UTF-8, or UTF-16 with a byte order mark, as Windows PowerShell writes it.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err("is larger than 1 MiB".into());
    }
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        let valid = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        return Err(format!("is not {} on line {}", encoding.name(), valid.split('\n').count()));
    }
    // The YAML parser would take a NUL for the end of the file.
    if text.contains('\0') {
        return Err("holds NUL bytes, so it is binary or UTF-16 without a byte order mark".into());
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
