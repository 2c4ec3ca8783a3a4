//! Solves sudokus by constraints, and by a search whose choices are sources.

use std::io::{ErrorKind, Write, stdout};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use clap::Parser;
use propnet::lattice::Domain;
use propnet::{Blueprint, Family, Options, constraints, files, provenance};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Prints a line for each puzzle: its solution, `none` or `many`.
#[derive(Parser)]
#[command(name = "sudoku")]
struct Arguments {
    /// A puzzle is the first 81 characters of a line, with `.` or `0` for a blank [default: a sample]
    file: Option<PathBuf>,
}

fn sudoku() -> (Blueprint, Family<Domain>) {
    let mut plan = Blueprint::new("sudoku");
    let squares = plan.family::<Domain>("squares", 81);
    for i in 0..9 {
        let nine = |position: &dyn Fn(usize) -> usize| {
            Vec::from_iter((0..9).map(|j| squares.at(position(j))))
        };
        constraints::all_different(&mut plan, "row", &nine(&|j| 9 * i + j));
        constraints::all_different(&mut plan, "column", &nine(&|j| 9 * j + i));
        constraints::all_different(
            &mut plan,
            "box",
            &nine(&|j| i / 3 * 27 + i % 3 * 3 + j / 3 * 9 + j % 3),
        );
    }
    (plan, squares)
}

fn solve(puzzle: &[Domain]) -> Result<String> {
    let (plan, squares) = sudoku();
    let network = provenance::rewrite(plan).start_with(Options::default().threads(0))?;
    let clues = network.source("clues");
    squares.iter().zip(puzzle).try_for_each(|(square, &digits)| clues.tell(square, digits))?;
    let solutions =
        network.search(squares.iter()).take(2).collect::<std::result::Result<Vec<_>, _>>()?;
    Ok(match &solutions[..] {
        [] => "none".to_owned(),
        [only] => only.iter().map(u8::to_string).collect(),
        _ => "many".to_owned(),
    })
}

fn parse(line: &str) -> std::result::Result<Vec<Domain>, String> {
    let square = |(column, character): (usize, char)| match character {
        '.' | '0' => Ok((1..=9).collect()),
        '1'..='9' => Ok(Domain::only(character as u8 - b'0')),
        _ => Err(format!("character {} is {character:?}, and not a digit or a dot", column + 1)),
    };
    match line
        .chars()
        .take(81)
        .enumerate()
        .map(square)
        .collect::<std::result::Result<Vec<_>, _>>()?
    {
        squares if squares.len() == 81 => Ok(squares),
        squares => Err(format!("a puzzle has 81 characters, and this has {}", squares.len())),
    }
}

fn run(Arguments { file }: Arguments) -> Result<()> {
    let text = file.as_ref().map_or(Ok(include_str!("sample.txt").to_owned()), files::read_text)?;
    let name = file.unwrap_or_else(|| "sample.txt".into());
    let lines = (1..)
        .zip(text.lines().map(str::trim))
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    let puzzles = lines.map(|(number, line)| {
        parse(line).map_err(|cause| format!("{}, line {number}: {cause}", name.display()))
    });
    let puzzles = puzzles.collect::<std::result::Result<Vec<_>, _>>()?;

    // Each puzzle is a network of its own, so the cores take one each.
    let (next, answers) =
        (AtomicUsize::new(0), Vec::from_iter(puzzles.iter().map(|_| OnceLock::new())));
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                let mine = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                for at in mine.take_while(|&at| at < puzzles.len()) {
                    answers[at]
                        .get_or_init(|| solve(&puzzles[at]).map_err(|error| error.to_string()));
                }
            });
        }
    });
    for answer in answers.into_iter().filter_map(OnceLock::into_inner) {
        match writeln!(stdout(), "{}", answer?) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            outcome => outcome?,
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    run(Arguments::parse())
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
