//! `kubectl condo`: explains, tests and writes with the same `policy` that the operator uses.

mod board;
mod connection;
mod create;
mod doctor;
mod explain;
mod files;
mod free;
mod history;
pub mod input;
mod kubeconfig;
mod layout;
mod maintain;
mod output;
mod plan;
mod pods;
mod queue;
mod quota;
mod reclaim;
mod report;
mod run;
mod session;
pub mod simulate;
mod status;
mod suite;
pub mod syntax;
mod test;
mod writer;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use self::connection::Connection;

/// See, explain, test and take back dedicated node pools.
///
/// Exit codes: 0 for success, 1 for a failed test, a fault that doctor found, or a wait that did not succeed, 2 for an error.
#[derive(Debug, Parser)]
#[command(name = "kubectl-condo", bin_name = "kubectl condo", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Submit a Job that carries on if its pods lose their place
    Run(Box<run::Arguments>),
    /// Show pools, their nodes, and who uses them
    Status(status::Arguments),
    /// Show who waits, in which order, and why
    Queue(queue::Arguments),
    /// Show where a spot pod could start now, and your group's share
    Free(free::Arguments),
    /// Serve the same answers as a web page, on this computer
    Board(board::Arguments),
    /// Check that the cluster is set up for Condo (admins)
    Doctor(doctor::Arguments),
    /// Say what Condo does with a pod, and why it fits on each node or not
    Explain(explain::Arguments),
    /// Show what an install, a grant or a pool would do, without writing anything
    Plan(plan::Arguments),
    /// Check manifests against expected outcomes, without a cluster
    Test(test::Arguments),
    /// Set nodes aside, and say who may claim them (admins)
    Grant(create::Grant),
    /// Claim granted nodes as a pool
    Create(create::Create),
    /// Add or remove a pool's extra taints
    Taint(create::Taint),
    /// Keep owners' and guests' pods out of ResourceQuotas (admins)
    Quota(quota::Arguments),
    /// Close a pool to spot pods for a while
    Reserve(reclaim::Reserve),
    /// End a reservation
    Release(reclaim::Release),
    /// Take granted nodes out of service for a while, or end that (admins)
    Maintain(maintain::Arguments),
    /// Turn a pool NoExecute, and wait until the bystanders have left
    Drain(reclaim::Drain),
    /// List the pods that were preempted or evicted, and say why
    History(history::Arguments),
    /// Sum up the GPU- and CPU-hours that each group or person owned, used, lent and borrowed
    Report(report::Arguments),
    /// Play a site's job history through the queue, and show what each lab would gain
    Simulate(simulate::Arguments),
    /// Print a script that completes kubectl-condo in a shell
    #[command(after_help = "Examples:\n  source <(kubectl condo completion bash)")]
    Completion {
        /// The shell
        shell: Shell,
    },
    /// Answers kubectl's own completion, which calls a script named `kubectl_complete-condo`
    #[command(name = "complete-words", hide = true, disable_help_flag = true)]
    Complete {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        words: Vec<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Success = 0,
    Negative = 1,
    Error = 2,
}

#[tokio::main(worker_threads = 1)]
pub async fn main() -> ExitCode {
    let exit = run(Cli::parse()).await.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        Exit::Error
    });
    ExitCode::from(exit as u8)
}

async fn run(
    Cli {
        command,
        connection,
    }: Cli,
) -> anyhow::Result<Exit> {
    let done = match command {
        Command::Test(arguments) => return test::run(&arguments, &connection),
        Command::Reserve(reserve) => return reserve.run(&connection).await,
        Command::Drain(drain) => return drain.run(&connection).await,
        Command::Doctor(arguments) => return doctor::run(arguments, &connection).await,
        Command::Run(arguments) => run::run(*arguments, &connection).await,
        Command::Queue(arguments) => queue::run(arguments, &connection).await,
        Command::Free(arguments) => free::run(arguments, &connection).await,
        Command::Board(arguments) => board::run(arguments, &connection).await,
        Command::Status(arguments) => status::run(arguments, &connection).await,
        Command::Explain(arguments) => explain::run(arguments, &connection).await,
        Command::Plan(arguments) => Box::pin(plan::run(arguments, &connection)).await,
        Command::Grant(grant) => grant.run(&connection).await,
        Command::Create(create) => create.run(&connection).await,
        Command::Taint(taint) => taint.run(&connection).await,
        Command::Quota(arguments) => quota::run(arguments, &connection).await,
        Command::Release(release) => release.run(&connection).await,
        Command::Maintain(arguments) => arguments.run(&connection).await,
        Command::Report(arguments) => report::run(&arguments, &connection).await,
        Command::History(arguments) => history::run(arguments, &connection).await,
        Command::Simulate(arguments) => simulate::run(&arguments),
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "kubectl-condo", &mut script);
            // The Bash generator spells a hyphen in the program's name in two ways.
            output::print(
                &String::from_utf8(script)?.replace("kubectl__subcmd__condo", "kubectl__condo"),
            )
        }
        Command::Complete { words } => output::print(&complete(&words)),
    };
    done.map(|()| Exit::Success)
}

/// Commands and flags that begin with the last word, in the format that kubectl reads.
fn complete(words: &[String]) -> String {
    let mut root = Cli::command();
    root.build();
    let (last, before) = words
        .split_last()
        .map_or(("", words), |(last, before)| (last, before));
    let command = before.iter().find_map(|word| root.find_subcommand(word));
    let candidates: Vec<_> = match command {
        _ if last.starts_with('-') => (command.unwrap_or(&root).get_arguments())
            .filter_map(|flag| Some(format!("--{}", flag.get_long()?)))
            .collect(),
        None => root
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
            .map(|command| command.get_name().to_owned())
            .collect(),
        Some(_) => return ":0\n".to_owned(),
    };
    let mut lines: Vec<_> = candidates
        .into_iter()
        .filter(|line| line.starts_with(last))
        .collect();
    // The directive 4 keeps the shell from offering file names too.
    lines.push(":4\n".to_owned());
    lines.join("\n")
}
