//! A real Slurm with one node, on loopback, that lives as long as a test.

use std::fs::{self, Permissions};
use std::io::Write;
use std::net::{TcpListener, ToSocketAddrs};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::program::{Running, Sandbox, run, wait_until};

const TOOLS: [&str; 5] = ["mungekey", "munged", "slurmctld", "slurmd", "sbatch"];

pub struct Slurm {
    daemons: Vec<Running>,
    folder: Sandbox,
}

impl Slurm {
    /// `None`, after saying why, where Slurm can't run and `EVERYFLOAT_REQUIRE_SLURM` is not set.
    pub fn start() -> Option<Self> {
        let mut slurm = Self { daemons: Vec::new(), folder: Sandbox::new() };
        let host = run(Command::new("uname").arg("-n"), 0).stdout;
        let host = host.trim().split('.').next().unwrap();
        if let Some(lack) = slurm.lack(host) {
            assert!(std::env::var_os("EVERYFLOAT_REQUIRE_SLURM").is_none(), "Slurm needs {lack}");
            // The test harness would hide what `eprintln!` prints.
            let notice = format!("SKIPPED the Slurm test, which needs {lack}\n");
            std::io::stderr().write_all(notice.as_bytes()).unwrap();
            return None;
        }
        slurm.configure(host);
        slurm.run("mungekey -c -k munge.key");
        let folder = slurm.folder.path("");
        let files = ["socket", "key", "pid", "log", "seed"].map(|kind| {
            let flag = if kind == "socket" { kind.to_owned() } else { format!("{kind}-file") };
            format!("--{flag}={}munge.{kind}", folder.display())
        });
        slurm.launch(&format!("munged -F --origin=127.0.0.1 {}", files.join(" ")));
        wait_until("munge listens", || folder.join("munge.socket").exists());
        slurm.launch("slurmctld -D -c");
        slurm.launch("slurmd -D -N n1");
        wait_until("the node is idle", || slurm.ask("sinfo --noheader --format=%T") == "idle\n");
        Some(slurm)
    }

    fn lack(&self, host: &str) -> Option<String> {
        let is_loopback = |mut all: std::vec::IntoIter<std::net::SocketAddr>| {
            all.all(|address| address.ip().is_loopback())
        };
        match TOOLS.into_iter().find(|tool| find(tool).is_none()) {
            Some(tool) => Some(tool.to_owned()),
            None if self.folder.path("").metadata().unwrap().uid() != 0 => Some("root".to_owned()),
            // The daemons listen on the address of the host's name.
            None if (host, 0).to_socket_addrs().is_ok_and(is_loopback) => None,
            None => Some(format!("the host name {host} to resolve to loopback")),
        }
    }

    fn configure(&self, host: &str) {
        let folder = self.folder.path("");
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        ["state", "spool"].iter().for_each(|part| fs::create_dir(folder.join(part)).unwrap());
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [controller, node] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let folder = folder.display();
        let configuration = format!(
            "ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller}
SlurmdPort={node}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}munge.socket
StateSaveLocation={folder}state
SlurmdSpoolDir={folder}spool
SlurmctldPidFile={folder}slurmctld.pid
SlurmdPidFile={folder}slurmd.pid
SlurmctldLogFile={folder}slurmctld.log
SlurmdLogFile={folder}slurmd.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MailProg=/bin/true
KillWait=10
NodeName=n1 NodeAddr=127.0.0.1 NodeHostname={host} CPUs=4
PartitionName=test Nodes=n1 Default=YES
"
        );
        self.folder.write("slurm.conf", configuration);
    }

    /// Points the Slurm commands that `command` runs at this cluster.
    pub fn serve<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("SLURM_CONF", self.folder.path("slurm.conf")).env_remove("SLURM_CLUSTERS")
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        run(&mut self.command(line), 0).stdout
    }

    /// As [`run`](Self::run), but a failure prints nothing.
    fn ask(&self, line: &str) -> String {
        let stdout = self.command(line).output().map(|output| output.stdout);
        String::from_utf8_lossy(&stdout.unwrap_or_default()).into_owned()
    }

    fn command(&self, line: &str) -> Command {
        let (tool, arguments) = line.split_once(' ').unwrap();
        let mut command = self.folder.tool(find(tool).unwrap().to_str().unwrap(), arguments);
        self.serve(&mut command);
        command
    }

    fn launch(&mut self, line: &str) {
        let daemon = self.command(line).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        self.daemons.push(Running(daemon.unwrap()));
    }
}

impl Drop for Slurm {
    fn drop(&mut self) {
        if self.daemons.is_empty() {
            return;
        }
        // Jobs would outlive the daemons.
        self.ask("scancel --partition=test");
        for _ in (0..100).take_while(|_| !self.ask("squeue --noheader").is_empty()) {
            std::thread::sleep(Duration::from_millis(200));
        }
        self.daemons.drain(..).rev().for_each(drop);
        for log in ["slurmctld.log", "slurmd.log"].iter().filter(|_| std::thread::panicking()) {
            eprintln!("{}", fs::read_to_string(self.folder.path(log)).unwrap_or_default());
        }
    }
}

fn find(tool: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&path).chain(["/usr/sbin".into()]);
    folders.map(|folder| folder.join(tool)).find(|file| file.is_file())
}
