//! The parsers and decoders, for the fuzzer. Any bytes must give a value or an error.

use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use propnet_sql::part::{Reader, deep};

use crate::judge::Disclosure;
use crate::policy::Expression;
use crate::postgres::Decoder;
use crate::protocol::{Request, decode};

/// Reads some bytes as a policy, as a statement, as a request to a host and as rows of PostgreSQL's.
pub fn read(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    deep(|| {
        // A host is sent the text that has been kept of a policy, and must read the same in it.
        if let Ok(expression) = Expression::parse(&text) {
            assert_eq!(Expression::parse(&expression.text).as_ref(), Ok(&expression));
        }
        let _ = Reader::new(&text).and_then(|mut reader| crate::statement::parse(&mut reader));
        if let Ok(Request::Prepare { plan, .. }) = decode(bytes)
            && plan.check().is_ok()
        {
            Disclosure::of(&plan.root, &plan.scope);
            plan.root.all().iter().for_each(|node| drop(plan.scope.details(&node.operator)));
        }
    });
    let kinds = [
        DataType::Decimal128(38, 3),
        DataType::Utf8View,
        DataType::Date32,
        DataType::Timestamp(TimeUnit::Microsecond, None),
    ];
    for kind in kinds {
        let mut decoder = Decoder::new(Schema::new(vec![Field::new("", kind, true)]).into());
        if decoder
            .push(&[b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0\0\x01\0\0\0", bytes].concat())
            .is_ok()
        {
            let _ = decoder.take();
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use crate::Sites;
    use crate::optimize::Optimizer;
    use crate::oracle::world::{QUERY, World};
    use crate::protocol::{Request, encode};

    #[test]
    fn damaged_policies_plans_and_rows_cause_no_panic() {
        let query = QUERY.replace("WHERE", "WHERE name LIKE 'A%' AND quantity IN (1, 2, 3, 4) AND");
        let plan = World::of_paper().planned(&Sites::default(), Optimizer::Compliant, &query).plan;
        let policy = "ship c.*, \"é\" as aggregates sum, avg from s.t AS c, u to a, b where c.x > 'ü', (y in (1, 2)) group by z having count(*) >= 5";
        let samples = [
            encode(&Request::Prepare { id: uuid::Uuid::nil(), plan }).unwrap(),
            policy.into(),
            format!("ALTER POLICY s.p COMMENT 'c'\nAS {policy}").into(),
            b"\x0c\0\x02\0\x01\0\0\0\x02\0\x07\x04\xe2".into(),
        ];
        propnet_net::simulation::for_each_seed(2000, |seed| {
            let random = &mut Rng::with_seed(seed);
            let mut bytes = samples[seed as usize % samples.len()].clone();
            for _ in 0..random.usize(1..4) {
                let (at, other) = (random.usize(..bytes.len()), bytes[random.usize(..bytes.len())]);
                match random.u8(..4) {
                    0 => bytes[at] = random.u8(..),
                    1 => bytes[at] = other,
                    2 => bytes[at] ^= 1,
                    _ => drop(bytes.remove(at)),
                }
            }
            super::read(&bytes);
        });
    }
}
