//! The route that places the nodes of a drawing.

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel, RankDir};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Answer, Json, Problem};

const MAX_NODES: usize = 300;
const MAX_EDGES: usize = 600;
const MARGIN: f64 = 16.0;

/// A graph of up to 300 boxes and 600 edges.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Boxes {
    /// Which way the edges point.
    direction: Direction,
    /// Each one's width and height.
    sizes: Vec<[u16; 2]>,
    /// Pairs of positions among those.
    edges: Vec<[usize; 2]>,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Right,
    Up,
    Down,
}

#[derive(Serialize, ToSchema)]
pub struct Placement {
    /// The width and the height of it all.
    size: [f64; 2],
    /// The middle of each box.
    centres: Vec<[f64; 2]>,
    /// The points that each edge goes through.
    paths: Vec<Vec<[f64; 2]>>,
}

/// Places boxes in layers, so that few edges cross.
#[utoipa::path(post, path = "/api/layout", tag = "server", request_body = Boxes, responses((status = 200, description = "Where all goes.", body = Placement)))]
pub async fn lay_out(Json(boxes): Json<Boxes>) -> Answer<Json<Placement>> {
    if boxes.sizes.len() > MAX_NODES || boxes.edges.len() > MAX_EDGES {
        return Err(Problem::invalid(format!(
            "up to {MAX_NODES} nodes and {MAX_EDGES} edges are drawn"
        )));
    } else if boxes.edges.iter().any(|&[from, to]| from == to || from.max(to) >= boxes.sizes.len())
    {
        return Err(Problem::invalid("each edge must be between two of the boxes"));
    }
    tokio::task::spawn_blocking(move || Json(boxes.place())).await.map_err(Problem::internal)
}

impl Boxes {
    fn place(&self) -> Placement {
        // The two edges of a cycle are turned the same way meanwhile, and must not become one.
        let mut graph = Graph::<NodeLabel, EdgeLabel>::with_options(GraphOptions {
            multigraph: true,
            ..GraphOptions::default()
        });
        for (at, &[width, height]) in self.sizes.iter().enumerate() {
            let label =
                NodeLabel { width: width.into(), height: height.into(), ..NodeLabel::default() };
            graph.set_node(at.to_string(), Some(label));
        }
        for [from, to] in &self.edges {
            graph.set_edge(from.to_string(), to.to_string(), Some(EdgeLabel::default()), None);
        }
        let (rankdir, ranksep) = match self.direction {
            Direction::Right => (RankDir::LR, 36.0),
            Direction::Up => (RankDir::BT, 24.0),
            Direction::Down => (RankDir::TB, 28.0),
        };
        let options = LayoutOptions {
            rankdir,
            ranksep,
            nodesep: 18.0,
            marginx: MARGIN,
            marginy: MARGIN,
            ..LayoutOptions::default()
        };
        if !self.sizes.is_empty() {
            dagre::layout(&mut graph, Some(options));
        }
        let centre = |at: usize| {
            graph
                .node(&at.to_string())
                .and_then(|node| Some([node.x?, node.y?]))
                .unwrap_or_default()
        };
        let path = |[from, to]: &[usize; 2]| {
            let points = graph
                .edge(&from.to_string(), &to.to_string(), None)
                .into_iter()
                .flat_map(|edge| &edge.points);
            Vec::from_iter(points.map(|point| [point.x, point.y]))
        };
        let (centres, paths) = (
            Vec::from_iter((0..self.sizes.len()).map(centre)),
            Vec::from_iter(self.edges.iter().map(path)),
        );
        let size = [0, 1].map(|axis| {
            let ends = centres
                .iter()
                .zip(&self.sizes)
                .map(|(centre, size)| centre[axis] + f64::from(size[axis]) / 2.0);
            ends.chain(paths.iter().flatten().map(|point| point[axis])).fold(0.0, f64::max) + MARGIN
        });
        Placement { size, centres, paths }
    }
}
