//! Writes generated stores, and prints the path and the public key of each.
//!
//! ```text
//! cargo run --release -p tallygate-datasets --example generate -- FOLDER CALLS [MACHINES] [SEED]
//! ```
//!
//! Without MACHINES, FOLDER becomes one gate's home. With it, each machine gets a home in FOLDER
//! and makes CALLS calls.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use tallygate_datasets::Generator;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    generate(&args).map_or_else(
        |error| {
            eprintln!("error: {error}\nusage: generate FOLDER CALLS [MACHINES] [SEED]");
            ExitCode::from(2)
        },
        |()| ExitCode::SUCCESS,
    )
}

fn generate(args: &[String]) -> Result<(), Box<dyn Error>> {
    let [folder, calls, rest @ ..] = args else { return Err("too few arguments".into()) };
    let seed = rest.get(1).map_or(Ok(0), |seed| seed.parse())?;
    let generator = Generator::new(calls.parse()?).seed(seed);
    let stores = match rest.first() {
        Some(machines) => generator.write_fleet(Path::new(folder), machines.parse()?)?,
        None => vec![generator.write(Path::new(folder))?],
    };
    for made in stores {
        println!("{}\t{}", made.store.display(), made.key);
    }
    Ok(())
}
