//! One host writes `ping`, and a propagator on the other copies it to `pong`.

use propnet::lattice::Max;
use propnet::net::Mirror;
use propnet::{Blueprint, Cell, Change, Changes, Source};

use super::{Echo, measure};
use crate::outcome::Outcome;
use crate::subject::Subject;
use crate::{Result, hosts};

struct Caller {
    source: Source,
    ping: Cell<Max<u64>>,
    pongs: Changes<Cell<Max<u64>>>,
}

impl Echo for Caller {
    async fn round_trip(&mut self, number: u64) -> Result<u64> {
        self.source.tell(self.ping, Max(number))?;
        loop {
            if let Change::Grew(Max(answer)) | Change::Became(Some(Max(answer))) =
                self.pongs.next().await
            {
                return Ok(answer);
            }
        }
    }
}

pub async fn run(subject: Subject) -> Result<Outcome> {
    let (mut plan, [ping, pong]) = blueprint();
    plan.propagator("answer", ping, pong, |number| number);
    let (far, _) = subject.start(plan)?;

    let (plan, [ping, pong]) = blueprint();
    let (near, _) = subject.start(plan)?;
    let _hosts = hosts::link(&near, &far).await?;
    measure(Caller { source: near.source("caller"), ping, pongs: near.changes(pong) }).await
}

fn blueprint() -> (Blueprint, [Cell<Max<u64>>; 2]) {
    let mut plan = Blueprint::new("latency");
    let cells = ["ping", "pong"].map(|name| plan.cell(name));
    for cell in cells {
        plan.mirror(cell);
    }
    (plan, cells)
}
