//! Running the program as a user does, in a folder of its own.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read, Seek, read_to_string};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value as Json;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_everyfloat");
const PATIENCE: Duration = Duration::from_secs(120);

const THRICE: &str = r#"{"version": 1, "format": "fp16", "inputs": 1, "layers": [
    {"activation": "none", "neurons": [{"weights": [3]}]}]}"#;

/// A folder with `wave.onnx`, and `thrice.json`, which is 3x in fp16.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        let sandbox = Self(TempDir::new().unwrap());
        sandbox.write("wave.onnx", include_bytes!("../../examples/wave.onnx"));
        sandbox.write("thrice.json", THRICE);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Copies one of the files that released versions wrote.
    pub fn copy_fixture(&self, fixture: &str, name: &str) {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
        fs::copy(folder.join(fixture), self.path(name)).unwrap();
    }

    /// The name and the content of each file in the folder.
    pub fn files(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let paths = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).ok())).collect()
    }

    pub fn json(&self, name: &str) -> Json {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Another program, with the words of `line` as its arguments.
    pub fn tool(&self, program: &str, line: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).args(line.split_whitespace()).stdin(Stdio::null());
        command
    }

    pub fn command(&self, line: &str) -> Command {
        self.tool(PROGRAM, line)
    }

    #[track_caller]
    pub fn run(&self, line: &str, code: i32) -> Printed {
        run(&mut self.command(line), code)
    }

    /// Runs `submit` with scripts in place of Slurm: the queue is empty, and every job gets the id 7.
    #[cfg(unix)]
    pub fn submit_to_stand_in(&self, flags: &str) -> Printed {
        use std::os::unix::fs::PermissionsExt;

        for (tool, script) in [("squeue", "#!/bin/sh\n"), ("sbatch", "#!/bin/sh\necho 7\n")] {
            self.write(tool, script);
            std::fs::set_permissions(self.path(tool), PermissionsExt::from_mode(0o755)).unwrap();
        }
        run(self.command(&format!("submit {flags}")).env("PATH", self.path("")), 0)
    }

    #[track_caller]
    pub fn refuses(&self, line: &str, words: &str) {
        let printed = self.run(line, 2);
        assert_says(&printed.stderr, words);
        assert_eq!(printed.stdout, "");
    }

    /// Returns once the sweep has started its work.
    pub fn start_sweep(&self, line: &str) -> Running {
        let mut running = Running::new(&mut self.command(line));
        let mut lines = BufReader::new(running.0.stderr.as_mut().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains("to cover")), "{line} did not start");
        running
    }
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Printed {
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

#[track_caller]
pub fn run(command: &mut Command, code: i32) -> Printed {
    let (ended_with, printed) = printed_by(command);
    assert_eq!(ended_with, Some(code), "{command:?}\n{}\n{}", printed.stdout, printed.stderr);
    printed
}

/// Runs a command to its end, and fails rather than hang. The code is `None` if it was killed.
#[track_caller]
pub fn printed_by(command: &mut Command) -> (Option<i32>, Printed) {
    let mut files = [(); 2].map(|()| tempfile::tempfile().unwrap());
    command.stdout(files[0].try_clone().unwrap()).stderr(files[1].try_clone().unwrap());
    let mut running = Running(command.spawn().unwrap());
    wait_until(&format!("{command:?} ends"), || running.0.try_wait().unwrap().is_some());
    let [stdout, stderr] =
        files.each_mut().map(|file| file.rewind().and_then(|()| read_to_string(file)).unwrap());
    (running.0.wait().unwrap().code(), Printed { stdout, stderr })
}

/// A process that ends with its test, even a failed one.
pub struct Running(pub Child);

impl Running {
    pub fn new(command: &mut Command) -> Self {
        Self(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        run(Command::new("sh").arg("-c").arg(format!("kill -s {name} {}", self.0.id())), 0);
    }

    /// The exit code, if it was not killed, and stdout, unless that was taken.
    pub fn finish(mut self) -> (Option<i32>, String) {
        wait_until("the program ends", || self.0.try_wait().unwrap().is_some());
        let mut stdout = String::new();
        self.0
            .stdout
            .iter_mut()
            .try_for_each(|out| out.read_to_string(&mut stdout).map(drop))
            .unwrap();
        (self.0.wait().unwrap().code(), stdout)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !happened() {
        assert!(started.elapsed() < PATIENCE, "waited in vain until {what}");
        std::thread::sleep((started.elapsed() / 8).min(Duration::from_millis(250)));
    }
}

#[track_caller]
pub fn assert_says(text: &str, words: &str) {
    assert!(text.contains(words), "no `{words}` in:\n{text}");
}

/// All of a report that must not depend on how it was run.
pub fn findings(mut report: Json) -> Json {
    report.as_object_mut().unwrap().remove("run").unwrap();
    report
}
