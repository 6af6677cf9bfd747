//! `completions`: a script for the user's shell.

use clap::CommandFactory;
use clap_complete::{Shell, generate};

use super::args::Arguments;

pub fn script(shell: Shell) -> String {
    let name = env!("CARGO_PKG_NAME");
    // The bash generator spells a name with hyphens in two ways, and then completes no flag.
    let stand_in = if shell == Shell::Bash { env!("CARGO_CRATE_NAME") } else { name };
    let mut script = Vec::new();
    generate(shell, &mut Arguments::command(), stand_in, &mut script);
    String::from_utf8_lossy(&script).replace(&format!(" {stand_in}\n"), &format!(" {name}\n"))
}
