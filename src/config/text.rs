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
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        _ => std::str::from_utf8(bytes).map(str::to_owned).map_err(|error| {
            let breaks = bytes.iter().take(error.valid_up_to()).filter(|&&byte| byte == b'\n');
            format!("is not UTF-8 on line {}", breaks.count() + 1)
        })?,
    };
    // The YAML parser would take a NUL for the end of the file.
    if text.contains('\0') {
        return Err("holds NUL bytes, so it is binary or UTF-16 without a byte order mark".into());
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, String> {
    let (pairs, rest) = bytes.as_chunks();
    let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
    let text = String::from_utf16(&units).ok().filter(|_| rest.is_empty());
    text.ok_or_else(|| "is not valid UTF-16".into())
}
