//! `cargo bench [-- SECTION... JOBS NODES]`. Machines are noisy, so each timing is set against a baseline that
//! is measured in turn with it. `docs/performance.md` has the method and the figures.

#![allow(
    clippy::wildcard_imports,
    reason = "as in the tests, whose helpers it shares"
)]

#[path = "../support/mod.rs"]
mod support;

mod admission;
mod deadline;
mod devices;
mod flood;
mod lending;
mod limits;
mod long_queue;
mod measure;
mod noop;
mod plugin;
mod queue;
mod reports;
mod rounds;
mod scale;
mod throughput;
mod trace;

fn main() {
    let arguments: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    if let [mode, port, secret, answer] = &*arguments
        && mode == noop::MODE
    {
        return noop::serve(port, secret, answer);
    }
    let (files, arguments): (Vec<_>, Vec<_>) = arguments
        .into_iter()
        .partition(|word| word.contains(['.', '/']));
    let sections: [(&str, &dyn Fn()); 13] = [
        ("rounds", &rounds::run),
        ("flood", &flood::run),
        ("admission", &admission::run),
        ("queue", &queue::run),
        ("trace", &|| trace::run(&files)),
        ("lending", &lending::run),
        ("reports", &reports::run),
        ("throughput", &throughput::run),
        ("deadline", &deadline::run),
        ("limits", &limits::run),
        ("devices", &devices::run),
        ("scale", &scale::run),
        ("backlog", &scale::run_with_backlog),
    ];
    let names = sections.map(|(name, _)| name);
    if let Some(unknown) = arguments
        .iter()
        .find(|argument| !names.contains(&argument.as_str()))
    {
        eprintln!(
            "there is no section {unknown}; choose from {}",
            names.join(", ")
        );
        std::process::exit(2);
    }
    for (name, run) in sections {
        if arguments.is_empty() || arguments.iter().any(|argument| argument == name) {
            println!("\n== {name}");
            run();
        }
    }
    let missed = measure::MISSED.lock();
    if !missed.is_empty() {
        eprintln!("\nTargets missed:\n  {}", missed.join("\n  "));
        std::process::exit(1);
    }
}
