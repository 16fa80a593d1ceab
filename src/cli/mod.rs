//! The command line: the same engine and planner, with a person to ask.

mod arguments;
mod check;
mod orphans;
mod plan;
mod render;
mod rescue;
mod run;
mod session;
mod teardown;
mod terminal;
mod why;

pub use arguments::Arguments;

use crate::failure::Failure;
use arguments::{Command, Format};
use clap::CommandFactory;
use serde_json::{Value, json};
use session::Session;
use terminal::Terminal;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Done = 0,
    Refused = 1,
    Usage = 2,
    Left = 3,
}

/// What a command prints on standard output, in both forms.
struct Report {
    status: Status,
    text: String,
    json: Value,
}

/// A cause and its fix, for standard error.
struct Error(Status, String);

impl Error {
    fn refused(message: impl Into<String>) -> Self {
        Self(Status::Refused, message.into())
    }

    fn usage(message: String) -> Self {
        Self(Status::Usage, message)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::refused(format!("{failure}. Fix: {}.", failure.fix()))
    }
}

pub async fn run(arguments: Arguments) -> Status {
    let terminal = Terminal::start(arguments.output);
    let report = dispatch(&arguments, &terminal).await;
    terminal.end_progress();
    let report = report.unwrap_or_else(|Error(status, message)| {
        terminal.error(&message);
        Report { status, text: String::new(), json: json!({ "error": message }) }
    });
    terminal.print(&if arguments.output == Format::Json { format!("{:#}", report.json) } else { report.text });
    report.status
}

async fn dispatch(arguments: &Arguments, terminal: &Terminal) -> Result<Report, Error> {
    let session = async |named| Session::open(arguments, terminal, named).await;
    match &arguments.command {
        Command::Plan { cluster, vpc, drain, shared } => {
            let options = drain.options(shared).map_err(Error::usage)?;
            let session = session([Some(&cluster.named), vpc.as_ref()]).await?;
            session.plan(&cluster.named.name, vpc.as_ref().map(|vpc| vpc.name.as_str()), &drain.role, options).await
        }
        Command::Drain { cluster, missing_ok, drain, shared, run } => {
            let options = drain.options(shared).map_err(Error::usage)?;
            session([Some(&cluster.named), None])
                .await?
                .drain(&cluster.named.name, *missing_ok, &drain.role, options, run)
                .await
        }
        Command::Unfence { cluster, role } => {
            session([Some(&cluster.named), None]).await?.unfence(&cluster.named.name, role).await
        }
        Command::Sweep { cluster, vpc, missing_ok, sweep } => {
            let options = sweep.shared.options().map_err(Error::usage)?;
            session([Some(&cluster.named), Some(vpc)])
                .await?
                .sweep(&cluster.named.name, &vpc.name, *missing_ok, options, sweep)
                .await
        }
        Command::Why { target } => {
            let target = why::Target::parse(target).map_err(Error::usage)?;
            Session::open(arguments, terminal, [Some(&target.named), None]).await?.why(&target).await
        }
        Command::Rescue { stack, vpc, role, sweep } => {
            let options = sweep.shared.options().map_err(Error::usage)?;
            let session = session([Some(stack), vpc.as_ref()]).await?;
            session.rescue(stack, vpc.as_ref().map(|vpc| vpc.name.as_str()), role, options, sweep).await
        }
        Command::Orphans => session([None, None]).await?.orphans().await,
        Command::Check { template } => check::check(template),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "eks-teardown", &mut script);
            let text = String::from_utf8_lossy(&script).into_owned();
            Ok(Report { status: Status::Done, json: json!({ "script": text }), text })
        }
    }
}
