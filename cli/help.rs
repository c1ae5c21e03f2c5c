//! The examples that end each `--help`.

pub const COMMAND: &str = "\
Examples:
  fftsmith run filter.json -i x=signal.npy -i h=reference.npy -o y=result.npy
  fftsmith explain filter.json --target sm_90 --dim batch=512
  fftsmith pack filter.json --target gfx90a gfx942 sm_90 --out filter.pack

`fftsmith help COMMAND` has more examples.
The exit status is 0, 2 for bad arguments, plans or data, and 1 for anything else.";

pub const RUN: &str = "\
Examples:
  fftsmith run filter.json -i x=signal.npy -i h=reference.npy -o y=result.npy
  fftsmith run spectrogram.json -i x=speech.wav -o y=power.npy --device hip:1 --json";

pub const COMPILE: &str = "\
Examples:
  fftsmith compile filter.json --target gfx942 --out kernels --emit asm,llvm
  fftsmith compile fft.json --target sm_90 --dim n=4096 --layout in-place --out kernels";

pub const EXPLAIN: &str = "\
Examples:
  fftsmith explain filter.json --target sm_90 --dim batch=512
  fftsmith explain filter.json --target gfx942 --dot | dot -Tsvg > filter.svg";

pub const HASH: &str = "\
Examples:
  fftsmith hash filter.json";

pub const GRADIENT: &str = "\
The new plan takes the plan's inputs, and then `grad_y` for each floating-point output `y`. It gives
`grad_x` for each input `x` that is asked for.

Examples:
  fftsmith gradient filter.json --out backward.json
  fftsmith gradient filter.json --input h";

pub const EXEC: &str = "\
At the end it says how many plans and calls it served. Its exit status is the program's.

Examples:
  fftsmith exec -- ./simulation input.dat
  mpiexec -n 8 fftsmith exec -- python train.py";

pub const PACK: &str = "\
Examples:
  fftsmith pack filter.json --target gfx90a gfx942 sm_90 --out filter.pack
  fftsmith pack fft.json --target gfx942 --dim n=1024 --dim n=4096 --out fft.pack
  fftsmith pack --universal --target gfx942 --out universal.pack
  fftsmith pack --upgrade filter.pack";

pub const BENCH: &str = "\
Examples:
  fftsmith bench filter.json --dim batch=4096
  fftsmith bench fft.json --dim batch=64 --dim n=65536 --device cuda --json";

pub const TUNE: &str = "\
Examples:
  fftsmith tune filter.json --dim batch=4096 --out tuned.pack
  FFTSMITH_CACHE_DIR=cache fftsmith tune filter.json --dim batch=4096 --in-place";

pub const CACHE: &str = "\
Examples:
  fftsmith cache info --dir cache
  fftsmith cache prune --dir cache --limit 500M";

pub const DEVICES: &str = "\
Examples:
  fftsmith devices
  fftsmith devices --json";

pub const SELFTEST: &str = "\
Examples:
  fftsmith selftest --device hip > report.txt
  fftsmith selftest --only rfft --size 64M";

pub const COMPLETIONS: &str = "\
Examples:
  fftsmith completions bash > ~/.local/share/bash-completion/completions/fftsmith
  fftsmith completions fish > ~/.config/fish/completions/fftsmith.fish
  fftsmith completions zsh > ~/.zfunc/_fftsmith   # with ~/.zfunc in $fpath";

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use crate::arguments::Command;

    /// The arguments of each example, without what the shell would take.
    fn examples(command: &clap::Command) -> Vec<Vec<String>> {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let words = |line: &str| {
            let words = line.split(' ').skip_while(|word| *word != "fftsmith");
            words.take_while(|word| !["|", ">"].contains(word)).map(str::to_owned).collect()
        };
        help.lines().filter(|line| line.starts_with("  ")).map(words).collect()
    }

    #[test]
    fn every_subcommand_has_examples_that_parse() {
        let root = Command::command();
        for command in root.get_subcommands().chain([&root]) {
            let (name, examples) = (command.get_name(), examples(command));
            assert!(!examples.is_empty(), "{name} has no example");
            for words in examples {
                assert!(words[..2].iter().any(|word| word == name), "{words:?} is not of {name}");
                if let Err(error) = Command::try_parse_from(&words) {
                    panic!("{words:?}: {error}");
                }
            }
        }
    }
}
