//! Querying exported tables.

use std::path::Path;

use serde_json::Value;

use crate::{Ran, Sandbox};

const SCRIPT: &str = "import duckdb, json, sys
results = [duckdb.execute(query).fetchall() for query in json.load(sys.stdin)]
print(json.dumps(results, default=str))";

/// The blocks of SQL on the manual's page about Parquet, in order.
pub fn documented_queries() -> impl Iterator<Item = &'static str> {
    let blocks = include_str!("../../docs/parquet.md").split("```sql").skip(1);
    blocks.map(|block| block.split("```").next().unwrap())
}

impl Sandbox {
    /// Runs the queries in one connection, in the project, and gives the rows of each.
    #[track_caller]
    pub fn duckdb<'a>(&self, queries: impl IntoIterator<Item = &'a str>) -> Vec<Vec<Value>> {
        let queries = Value::from_iter(queries).to_string();
        let mut python = self.program(Path::new("python3"));
        let ran = Ran::of(python.args(["-c", SCRIPT]), queries.as_bytes()).exits(0);
        serde_json::from_value(ran.json()).unwrap()
    }
}
