//! What kubectl runs for `kubectl settle`. It hands over to the `settle` beside it, or else to the one on the PATH.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let beside = std::env::current_exe().ok().map(|own| own.with_file_name("settle"));
    let program = beside.filter(|path| path.exists()).unwrap_or_else(|| "settle".into());
    let error = Command::new(program).arg0("kubectl-settle").args(std::env::args_os().skip(1)).exec();
    eprintln!("error: settle cannot be run ({error}); put it beside kubectl-settle, or on the PATH");
    ExitCode::FAILURE
}
