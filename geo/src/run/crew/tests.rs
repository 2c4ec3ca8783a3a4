//! What the hosts' networks get from one another: the bytes of their pieces, and their provenance.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use uuid::Uuid;

use super::{Crew, Part};
use crate::Sites;
use crate::optimize::Optimizer;
use crate::oracle::world::{RUNTIME, World, identity};

impl Crew {
    fn all_that_has_come(&self) -> String {
        let pieces = self
            .spools
            .values()
            .flat_map(|spool| spool.pieces())
            .map(|piece| String::from_utf8_lossy(&piece.unwrap()).into_owned());
        pieces
            .chain(
                self.cells
                    .values()
                    .map(|(cells, _)| format!("{:?}", self.network.why(cells.arrived))),
            )
            .collect()
    }
}

#[test]
fn a_marker_in_a_forbidden_column_or_row_reaches_no_other_host() {
    let (world, hosts) = World::of_paper_hosts();
    // Text of over twelve bytes is in a buffer that all rows of its batch share.
    let rows = "custkey,name,acctbal,mktseg,region\n1,Ada who may travel,MARKER balance,commercial,w\n2,MARKER who must stay,0,private,w\n";
    hosts[0].world.write("db_na/customer.csv", rows).run("ALTER POLICY customers AS ship custkey, name from customer to * where mktseg = 'commercial'");
    let query = "SELECT name, ordkey FROM customer JOIN orders USING (custkey) WHERE mktseg = 'commercial' AND totprice > 0";
    let (plan, id) = (
        world
            .planned(
                &Sites::default().identity(identity("ada.at.europe")),
                Optimizer::Compliant,
                query,
            )
            .plan,
        Uuid::new_v4(),
    );
    RUNTIME.block_on(async {
        let (mut crews, mut addresses) = (Vec::new(), BTreeMap::new());
        for (own, name) in [
            (&world, "ada.at.europe"),
            (&hosts[1].world, "db_eu.at.europe"),
            (&hosts[0].world, "db_na.at.north_america"),
        ] {
            let crew = crews.push_mut(
                Crew::new(Part::prepare(&own.home(), plan.clone(), Some(name)).await.unwrap(), id)
                    .unwrap(),
            );
            let port = crew.bind(&identity(name), ["127.0.0.1:0".parse().unwrap()]).unwrap();
            addresses.insert(name.to_owned(), SocketAddr::from(([127, 0, 0, 1], port)));
        }
        crews.iter().for_each(|crew| crew.start(&addresses).unwrap());
        crews[0].delivered().await;
        let heard = String::from_iter(crews[..2].iter().map(Crew::all_that_has_come));
        assert!(
            heard.contains("Ada who may travel") && heard.contains("db_na.at.north_america"),
            "{heard}"
        );
        assert!(!heard.contains("MARKER"), "{heard}");
    });
}
