//! The `everyfloat` program.

use std::env;
use std::process::ExitCode;

fn main() -> ExitCode {
    // Without a desktop session, Mesa's layer for choosing a display's GPU only prints complaints.
    if env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread exists yet, so nothing reads the environment.
        unsafe { env::set_var("NODEVICE_SELECT", "1") };
    }
    let code = everyfloat::run_command_line(env::args_os());
    // An ordinary exit would wait for a GPU kernel that is still compiling, and no longer needed.
    #[cfg(unix)]
    if std::io::Write::flush(&mut std::io::stdout()).is_ok() {
        // SAFETY: the run has closed its files, and nothing else is buffered.
        unsafe { libc::_exit(code.into()) }
    }
    code.into()
}
