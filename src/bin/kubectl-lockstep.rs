//! `kubectl lockstep`. It hands over to the `lockstep` beside it, so that the program is compiled only once.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let beside = std::env::current_exe().ok().map(|own| own.with_file_name("lockstep"));
    let program: PathBuf = beside.filter(|path| path.exists()).unwrap_or_else(|| "lockstep".into());
    let error = Command::new(&program).arg0("kubectl-lockstep").args(std::env::args_os().skip(1)).exec();
    eprintln!("error: cannot run {}: {error}", program.display());
    eprintln!("  hint: keep lockstep in the same folder as kubectl-lockstep, or on PATH");
    ExitCode::FAILURE
}
