//! The tables of TPC-H over five sites, with policies, to try things on.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use tpchgen::distribution::Distributions;
use tpchgen::text::TextPool;
use tpchgen::{csv, generators};

/// Which tables are at which site.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Customers with their orders; suppliers with their stock; parts; line items; nations and regions.
    #[default]
    ByOwner,
    /// Customers; orders with their line items; suppliers; parts with their stock; nations and regions.
    ByTrade,
}

/// One site of a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Site {
    /// Its name.
    pub name: &'static str,
    /// Its location.
    pub location: &'static str,
    /// Its tables.
    pub tables: &'static [&'static str],
}

/// Each with its table and its name. Prices leave only as sums, and what is personal does not leave.
const POLICIES: [(&str, &str, &str); 9] = [
    ("region", "regions", "ship * from region to *"),
    ("nation", "nations", "ship * from nation to *"),
    ("part", "parts", "ship * from part to *"),
    ("supplier", "suppliers", "ship * from supplier to *"),
    ("partsupp", "stock", "ship ps_partkey, ps_suppkey, ps_supplycost from partsupp to *"),
    ("customer", "segments", "ship c_custkey, c_nationkey, c_mktsegment from customer to *"),
    ("orders", "dates", "ship o_orderkey, o_custkey, o_orderdate, o_shippriority from orders to *"),
    (
        "lineitem",
        "items",
        "ship l_orderkey, l_partkey, l_suppkey, l_shipdate, l_returnflag from lineitem to *",
    ),
    (
        "lineitem",
        "revenue",
        "ship l_extendedprice, l_discount, l_quantity as aggregates sum, count from lineitem to * group by l_orderkey, l_partkey, l_suppkey",
    ),
];

impl Layout {
    /// Its sites. The first has the customers, and is in `europe`.
    pub fn sites(self) -> [Site; 5] {
        let tables: [&[&str]; 5] = match self {
            Self::ByOwner => [
                &["customer", "orders"],
                &["lineitem"],
                &["supplier", "partsupp"],
                &["part"],
                &["nation", "region"],
            ],
            Self::ByTrade => [
                &["customer"],
                &["orders", "lineitem"],
                &["supplier"],
                &["part", "partsupp"],
                &["nation", "region"],
            ],
        };
        let places = [
            ("db_eu", "europe"),
            ("db_na", "north_america"),
            ("db_as", "asia"),
            ("db_af", "africa"),
            ("db_oc", "oceania"),
        ];
        std::array::from_fn(|at| Site {
            name: places[at].0,
            location: places[at].1,
            tables: tables[at],
        })
    }
}

impl Site {
    /// The statements that give it its policies.
    pub fn policies(&self) -> String {
        let own = POLICIES.iter().filter(|(table, ..)| self.tables.contains(table));
        own.map(|(_, name, expression)| {
            format!("CREATE OR REPLACE POLICY {name} AS {expression};\n")
        })
        .collect()
    }

    /// Writes its tables to a folder, as `TABLE.csv`. At scale 1 all sites have about a gigabyte.
    ///
    /// # Errors
    ///
    /// If the folder or a file cannot be written.
    pub fn write(&self, folder: &Path, scale: f64) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        // Comments are cut from this. The standard one has 300 MiB, and takes seconds to make.
        let words = Distributions::static_default();
        let text = &TextPool::new((scale.clamp(0.001, 1.0) * f64::from(300 << 20)) as i32, words);
        for &table in self.tables {
            let path = folder.join(table).with_extension("csv");
            macro_rules! table {
                ($line:ident of $rows:ident($($argument:expr),*)) => {
                    table!($line, generators::$rows::new_with_distributions_and_text_pool($($argument,)* words, text))
                };
                ($line:ident, $rows:expr) => {
                    write(&path, csv::$line::header(), $rows.iter().map(csv::$line::new))?
                };
            }
            match table {
                "customer" => table!(CustomerCsv of CustomerGenerator(scale, 1, 1)),
                "orders" => table!(OrderCsv of OrderGenerator(scale, 1, 1)),
                "lineitem" => table!(LineItemCsv of LineItemGenerator(scale, 1, 1)),
                "supplier" => table!(SupplierCsv of SupplierGenerator(scale, 1, 1)),
                "partsupp" => table!(
                    PartSuppCsv,
                    generators::PartSuppGenerator::new_with_text_pool(scale, 1, 1, text)
                ),
                "part" => table!(PartCsv of PartGenerator(scale, 1, 1)),
                "nation" => table!(NationCsv of NationGenerator()),
                _ => table!(RegionCsv of RegionGenerator()),
            }
        }
        Ok(())
    }
}

fn write(
    path: &Path,
    header: &str,
    mut lines: impl Iterator<Item = impl Display>,
) -> io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    writeln!(file, "{header}")?;
    lines.try_for_each(|line| writeln!(file, "{line}"))?;
    file.flush()
}
