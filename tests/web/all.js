// Every flow, in one process and one browser. `cli/tests/dashboard.rs` runs this.

import "./frame.js";
import "./kv.js";
import "./networks.js";
import "./sites.js";
import "./sql.js";
import "./streams.js";
