//! Commands that need other compilers and simulators.

mod cross_check;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(about)]
enum Command {
    /// Checks Takt's simulators and cycle counts against simavr and ucsim
    CrossCheck {
        /// Runs only the checks whose names contain this
        #[arg(default_value = "")]
        filter: String,
    },
}

fn main() -> Result<()> {
    match Command::parse() {
        Command::CrossCheck { filter } => cross_check::run(&filter),
    }
}
