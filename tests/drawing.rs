//! Blueprints as Graphviz drawings.

use propnet::lattice::Max;
use propnet::net::Mirror;
use propnet::{Blueprint, provenance};

fn plan() -> Blueprint {
    let mut plan = Blueprint::new("a \"plan\"");
    let (parts, best) = (plan.family::<Max<u8>>("parts\\", 3), plan.cell::<Max<u8>>("best"));
    parts.iter().for_each(|part| plan.propagator("copy", part, best, |part| part));
    plan.mirror(best);
    plan
}

#[test]
fn a_family_is_drawn_as_one_cell_and_names_stay_text() {
    let expected = r#"digraph "a \"plan\"" {
  rankdir=LR;
  c0 [label="parts\\\n3 × max<u8>", peripheries=1];
  c1 [label="best\nmax<u8>", peripheries=2];
  p0 [label="copy × 3", shape=box];
  c0 -> p0;
  p0 -> c1;
}
"#;
    assert_eq!(plan().to_dot(), expected);
}

#[test]
fn the_rewrite_makes_three_cells_of_each_and_a_switch_per_input_and_output() {
    let drawing = provenance::rewrite(plan()).to_dot();
    for cell in ["best\\n", "best#identity\\n", "best#provenance\\n"] {
        let line = drawing.lines().find(|line| line.contains(cell)).unwrap();
        assert!(line.contains("peripheries=2"), "it is mirrored with its data: {line}");
    }
    assert_eq!(drawing.matches("label=\"switch\"").count(), 1);
}
