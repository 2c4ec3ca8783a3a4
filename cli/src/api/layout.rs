//! The route that places the nodes of a drawing.

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel, RankDir};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use utoipa::ToSchema;

use super::{Answer, Json, Problem};

const MAX_NODES: usize = 300;
const MAX_EDGES: usize = 600;
/// The work grows with the layers that all edges pass. Edges past this many are drawn straight.
const MAX_SPANS: usize = 1500;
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
#[utoipa::path(post, path = "/api/layout", tag = "page", request_body = Boxes, responses((status = 200, description = "Where all goes.", body = Placement)))]
pub async fn lay_out(Json(boxes): Json<Boxes>) -> Answer<Json<Placement>> {
    if boxes.sizes.len() > MAX_NODES || boxes.edges.len() > MAX_EDGES {
        return Err(Problem::invalid(format!(
            "up to {MAX_NODES} nodes and {MAX_EDGES} edges are drawn"
        )));
    } else if boxes.edges.iter().any(|&[from, to]| from == to || from.max(to) >= boxes.sizes.len())
    {
        return Err(Problem::invalid("each edge must be between two of the boxes"));
    }
    static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());
    let turn = ONE_AT_A_TIME.lock().await;
    let place = move || {
        let _turn = turn;
        Json(boxes.place())
    };
    tokio::task::spawn_blocking(place).await.map_err(Problem::internal)
}

impl Boxes {
    /// The shortest, by the layers that they would pass if each box came as early as it can.
    fn short_edges(&self) -> impl Iterator<Item = [usize; 2]> {
        let mut layers = vec![None; self.sizes.len()];
        let mut edges = Vec::from_iter(self.edges.iter().map(|&edge| {
            let [from, to] = edge.map(|end| self.layer(end, &mut layers));
            (from.abs_diff(to), edge)
        }));
        edges.sort_by_key(|&(span, _)| span);
        edges.into_iter().scan(0, |spans, (span, edge)| {
            *spans += span;
            (*spans <= MAX_SPANS).then_some(edge)
        })
    }

    fn layer(&self, node: usize, layers: &mut [Option<usize>]) -> usize {
        if let Some(layer) = layers[node] {
            return layer;
        }
        // A cycle ends here.
        layers[node] = Some(0);
        let inputs = self.edges.iter().filter(|[_, to]| *to == node);
        let layer = inputs.map(|&[from, _]| self.layer(from, layers) + 1).max().unwrap_or(0);
        *layers[node].insert(layer)
    }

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
        for [from, to] in self.short_edges() {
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
        let path =
            |&[from, to]: &[usize; 2]| match graph.edge(&from.to_string(), &to.to_string(), None) {
                Some(edge) => Vec::from_iter(edge.points.iter().map(|point| [point.x, point.y])),
                None => vec![centre(from), centre(to)],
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
