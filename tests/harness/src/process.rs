//! Child processes and scratch files that never outlive this process, even if it is killed.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;

use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;

use crate::{PATIENCE, eventually};

/// Every child joins one process group. A shell outside it waits on a pipe that only this process
/// can hold open, then kills the group and removes the scratch folder.
struct Reaper {
    group: i32,
    folder: PathBuf,
    _pipes: [Child; 2],
}

static REAPER: LazyLock<Reaper> = LazyLock::new(|| {
    let folder = TempDir::with_prefix("proxmox-node-webhook-").expect("a temporary folder").keep();
    let shell = |script: &str| {
        Command::new("sh")
            .args(["-c", &format!("read -r _; {script}"), "reaper"])
            .arg(&folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("sh starts")
    };
    let leader = shell("");
    let group = leader.id().cast_signed();
    let reaper =
        shell(&format!(r#"kill -s KILL -- -{group}; rm -rf "$1" || (sleep 1; rm -rf "$1")"#));
    Reaper { group, folder, _pipes: [leader, reaper] }
});

/// A new folder that goes when dropped, or else when this process ends.
pub fn scratch() -> TempDir {
    TempDir::new_in(&REAPER.folder).expect("a scratch folder")
}

/// Writes by rename, so that a reader never sees half of it. Returns the path.
pub fn write_file(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let (draft, path) = (folder.join(format!("{name}.draft")), folder.join(name));
    std::fs::write(&draft, content)
        .and_then(|()| std::fs::rename(&draft, &path))
        .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
    path
}

/// A command that dies with this process and inherits only `PATH`: no kubeconfig, no proxy.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("HOME", &REAPER.folder)
        .process_group(REAPER.group)
        .stdin(Stdio::null());
    command
}

/// What a finished command left behind.
#[derive(Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The standard output of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert_eq!(self.code, Some(0), "the command failed:\n{}", self.text());
        self.stdout
    }

    /// Both streams.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

/// Runs a [`command`] to its end without blocking the runtime, which the simulator needs.
pub async fn output(command: Command) -> Output {
    output_with_input(command, "").await
}

/// [`output`], with `input` on the standard input.
pub async fn output_with_input(command: Command, input: &str) -> Output {
    let program = command.get_program().to_owned();
    let mut child = tokio::process::Command::from(command)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap_or_else(|error| panic!("cannot start {program:?}: {error}"));
    let mut stdin = child.stdin.take().expect("stdin is piped");
    let feed = async move { stdin.write_all(input.as_bytes()).await };
    let finish = tokio::time::timeout(2 * PATIENCE, child.wait_with_output());
    // A command may well exit without reading its input.
    let (_, finished) = tokio::join!(feed, finish);
    let finished = finished.unwrap_or_else(|_| panic!("{program:?} hangs")).expect("its output");
    Output {
        code: finished.status.code(),
        stdout: String::from_utf8_lossy(&finished.stdout).into(),
        stderr: String::from_utf8_lossy(&finished.stderr).into(),
    }
}

/// A server. It is killed when dropped, and the end of its log is printed if a test is failing.
pub struct Process {
    name: String,
    command: Mutex<Command>,
    child: Mutex<Child>,
    folder: TempDir,
}

impl Process {
    /// Starts a [`command`] with both output streams in one log.
    pub fn spawn(name: &str, mut command: Command) -> Self {
        let folder = scratch();
        let log = File::options().create(true).append(true).open(folder.path().join("log"));
        let log = log.expect("a log file");
        command.stdout(log.try_clone().expect("a second handle")).stderr(log);
        let child = launch(&mut command);
        Self { name: name.into(), command: command.into(), child: child.into(), folder }
    }

    pub fn id(&self) -> u32 {
        self.child.lock().id()
    }

    /// Everything it has written, over all restarts.
    pub fn log(&self) -> String {
        let bytes = std::fs::read(self.folder.path().join("log")).unwrap_or_default();
        String::from_utf8_lossy(&bytes).into()
    }

    /// `None` while it runs.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.child.lock().try_wait().expect("the child's status")
    }

    #[track_caller]
    pub fn assert_running(&self) {
        if let Some(status) = self.exit_status() {
            panic!("{} ended with {status}:\n{}", self.name, self.log_tail());
        }
    }

    /// Sends a signal by name, such as `TERM`, `STOP` or `CONT`, and returns at once.
    pub fn signal(&self, name: &str) {
        self.assert_running();
        let sent = command("sh").args(["-c", &format!("kill -s {name} {}", self.id())]).status();
        assert!(sent.is_ok_and(|status| status.success()), "cannot send {name} to {}", self.name);
    }

    pub async fn exited(&self) -> ExitStatus {
        eventually(&format!("{} exits", self.name), async || self.exit_status()).await
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn terminate(&self) -> ExitStatus {
        self.signal("TERM");
        self.exited().await
    }

    /// Sends SIGKILL, unless it has ended already, and waits for the exit.
    pub fn kill(&self) {
        let mut child = self.child.lock();
        let _ = child.kill().and_then(|()| child.wait());
    }

    /// Kills it if need be and starts the same command again.
    pub fn respawn(&self) {
        self.kill();
        *self.child.lock() = launch(&mut self.command.lock());
    }

    fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(60)..].join("\n")
    }
}

fn launch(command: &mut Command) -> Child {
    command
        .spawn()
        .unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()))
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            eprintln!("---- end of the log of {} ----\n{}", self.name, self.log_tail());
        }
    }
}
