//! Commands, flags and exit codes, as far as they need no cluster.

use harness::{Output, command, output, scratch};

use super::help;
use super::surface::{Surface, assert_kept, fixture, lines};
use crate::common::BINARY;

async fn run(args: impl IntoIterator<Item = &str>) -> Output {
    let (mut command, empty) = (command(BINARY), scratch());
    command.args(args).current_dir(empty.path());
    output(command).await
}

#[tokio::test]
async fn every_command_and_flag_is_offered() {
    let overview = run(["-h"]).await.success();
    let mut present: Surface = help::flags(&overview);
    for name in help::commands(&overview).filter(|name| *name != "help") {
        let flags = help::flags(&run([name, "-h"]).await.success());
        present.extend(flags.iter().map(|line| format!("{name} {line}")));
    }
    assert_kept("flags.txt", &present);
}

#[tokio::test]
async fn every_invocation_ends_as_it_did() {
    let invocations = fixture("invocations.txt");
    let mut present = Surface::new();
    for line in lines(&invocations) {
        let (_, args) = line.split_once(": ").expect(line);
        let output = run(args.split_whitespace()).await;
        // Bad usage and a bad file share their exit code.
        let stage = if output.text().contains("absent.yaml") { " at the file" } else { "" };
        present.insert(format!("{}{stage}: {args}", output.code.expect(line)));
    }
    assert_kept("invocations.txt", &present);
}
