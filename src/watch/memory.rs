//! How much more memory the process may take, and which limit says so.

use std::fmt;

use bytesize::ByteSize;
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::error::{Error, Result, quote, refuse};

/// Hardly a run takes less, so a smaller limit most likely lacks its unit.
const LEAST_LIMIT: u64 = 20_000_000;
/// glibc reserves a heap of 64 MiB for each thread, and its stack comes on top. Only `ulimit -v`
/// counts those before they are used.
const ADDRESSES_OF_A_THREAD: u64 = 72 << 20;
const FLAG: &str = "--memory";
const ULIMIT: &str = "`ulimit -v`";

/// What is left under one limit. It prints as that limit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    pub bytes: u64,
    used: u64,
    limit: u64,
    source: &'static str,
}

impl Room {
    /// The room under each limit, the tightest first, for work that could use `wanted` bytes.
    pub(super) fn find(chosen: Option<u64>, wanted: u64) -> Vec<Self> {
        let rooms = Self::measure(chosen);
        if rooms[0].bytes >= wanted {
            return rooms;
        }
        // What earlier work has freed counts as used for as long as the allocator keeps it.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: it touches only free memory, under the allocator's own locks.
        unsafe {
            libc::malloc_trim(0)
        };
        Self::measure(chosen)
    }

    /// A limit that was `chosen` replaces all but `ulimit -v`, which no allocation can pass.
    fn measure(chosen: Option<u64>) -> Vec<Self> {
        let unknown = Self { bytes: u64::MAX, used: 0, limit: u64::MAX, source: "this machine" };
        let (Ok(mut system), id) = (System::new(), sysinfo::get_current_pid().ok()) else {
            return vec![unknown];
        };
        let own = ProcessRefreshKind::nothing().without_tasks().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(id.as_slice()), false, own);
        system.refresh_memory_specifics(MemoryRefreshKind::everything());
        let process = id.and_then(|id| system.process(id));
        let (resident, mapped) = process.map_or((0, 0), |own| (own.memory(), own.virtual_memory()));

        let under = |limit: Option<u64>, used: u64, source| {
            limit.map(|limit| Self { bytes: limit.saturating_sub(used), used, limit, source })
        };
        let of_job = || {
            let group = process.and_then(sysinfo::Process::cgroup_limits);
            let (limit, used) = group.map(|group| (group.total_memory, group.rss)).unzip();
            let (machine, free) = (system.total_memory(), system.available_memory());
            let in_use = machine.saturating_sub(free + system.free_swap());
            [
                under(Some(machine).filter(|&bytes| bytes > 0), in_use, "this machine"),
                under(limit.filter(|&limit| limit < machine), used.unwrap_or(0), "the cgroup"),
                under(slurm_limit(), resident, "the Slurm job"),
            ]
        };
        let rooms = match chosen {
            Some(_) => [under(chosen, resident, FLAG), None, None],
            None => of_job(),
        };
        let rooms = rooms.into_iter().chain([under(address_space(), mapped, ULIMIT)]);
        let mut rooms = Vec::from_iter(rooms.flatten().chain([unknown]));
        rooms.sort_by_key(|room| room.bytes);
        rooms
    }

    pub fn afford(&self, bytes: u64, what: &str) -> Result<()> {
        if bytes > self.bytes {
            let [bytes, used, total] = [bytes, self.used, bytes + self.used].map(size);
            return Err(Error::lack_of_memory(format!(
                "{what} takes about {bytes} beside the {used} in use, and {total} is more than \
                 {self}; {}",
                self.advice()
            )));
        }
        Ok(())
    }

    /// How many threads fit, if each takes so many `bytes`.
    pub fn threads(&self, bytes: u64) -> usize {
        let reserved = if self.source == ULIMIT { ADDRESSES_OF_A_THREAD } else { 0 };
        (self.bytes / (bytes + reserved).max(1)).try_into().unwrap_or(usize::MAX)
    }

    pub fn advice(&self) -> &'static str {
        if self.source == FLAG { "raise --memory" } else { "give the job more memory" }
    }
}

impl fmt::Display for Room {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the {} that {} allows", size(self.limit), self.source)
    }
}

/// Slurm may enforce this by polling, with no cgroup. It counts in MiB, and 0 means no limit.
fn slurm_limit() -> Option<u64> {
    let number = |name| std::env::var(name).ok()?.parse::<u64>().ok().filter(|&count| count > 0);
    let by_cores = || number("SLURM_MEM_PER_CPU")?.checked_mul(number("SLURM_CPUS_ON_NODE")?);
    number("SLURM_MEM_PER_NODE").or_else(by_cores)?.checked_mul(1 << 20)
}

fn address_space() -> Option<u64> {
    #[cfg(unix)]
    return rustix::process::getrlimit(rustix::process::Resource::As).current;
    #[cfg(not(unix))]
    None
}

fn size(bytes: u64) -> impl fmt::Display {
    ByteSize(bytes).display().si()
}

/// The value of `--memory`.
pub(crate) fn parse_size(text: &str) -> Result<u64> {
    const EXAMPLES: &str = "give a number and a unit, as in 500MB or 4GiB";
    match text.trim().parse() {
        Ok(ByteSize(bytes @ LEAST_LIMIT..)) => Ok(bytes),
        Ok(_) => refuse!("{} is less than {}; {EXAMPLES}", quote(text), size(LEAST_LIMIT)),
        Err(_) => refuse!("{} is not a size; {EXAMPLES}", quote(text)),
    }
}
