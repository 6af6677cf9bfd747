//! Lists of address ranges, such as `10.0.0.0/8, !10.1.0.0/16`.

use ipnet::IpNet;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CidrEntry {
    pub network: IpNet,
    pub excluded: bool,
}

/// The valid entries, and the positions of the others, counted from 1.
pub fn parse_list(text: &str) -> (Vec<CidrEntry>, Vec<usize>) {
    let (mut entries, mut invalid) = (Vec::new(), Vec::new());
    let mut words = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|w| !w.is_empty());
    while let Some(word) = words.next() {
        let (range, excluded) = match word.strip_prefix('!') {
            // Dropping the lone `!` of `! 10.0.0.0/8` would turn the entry into its opposite.
            Some("") => (words.next().unwrap_or_default(), true),
            Some(range) => (range, true),
            None => (word, false),
        };
        match range.parse::<IpNet>() {
            Ok(network) => entries.push(CidrEntry { network: network.trunc(), excluded }),
            Err(_) => invalid.push(entries.len() + invalid.len() + 1),
        }
    }
    (entries, invalid)
}
