//! The command `onnx-model`. `docs/command.md` is its manual.

mod arguments;
mod baseline;
mod bench;
mod check;
mod compare;
mod diff;
mod error;
mod error_by_node;
mod fixed_sizes;
mod inputs;
mod inspect;
mod paste;
mod quantize;
mod recorded;
mod rewrite;
mod run;
mod split;
mod staged;
mod survey;
mod terminal;

use std::process::ExitCode;

use arguments::{Arguments, Command};
use clap::Parser;
use terminal::show;

fn main() -> ExitCode {
    let Arguments { command, json, device } = Arguments::parse();
    let run = || match &command {
        Command::Inspect(options) => show(&inspect::run(options)?, json),
        Command::Check(options) => show(&check::run(options, &device.open()?)?, json),
        Command::Bench(options) => show(&bench::run(options, &device.open()?)?, json),
        Command::Run(options) => show(&run::run(options, &device.open()?)?, json),
        Command::Quantize(options) => show(&quantize::run(options, &device.open()?)?, json),
        Command::Diff(options @ arguments::Diff { precision: Some(precision), .. }) => {
            show(&error_by_node::run(options, *precision, &device.open()?)?, json)
        }
        Command::Diff(options) => show(&diff::run(options, &device.open()?)?, json),
        Command::Split(options) => show(&split::run(options)?, json),
        Command::RecordScript => terminal::print(include_str!("../record.py")).map(|()| true),
    };
    match run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) => {
            terminal::complain(&error, json);
            ExitCode::from(2)
        }
    }
}
