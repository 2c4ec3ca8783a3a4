//! The routes that look into running networks. The server asks their hosts under its own identity's grants.

use futures::future::join_all;
use propnet::net::inspect::{CallError, Client, Graph, HostInfo};
use propnet::provenance::remote::{self, Request};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::fold::Drawing;
use super::problem::Query;
use super::{Answer, Caller, Json, List, Problem};
use crate::token::Right;
use crate::{connect, hosts};

const PAGE: usize = 50;

#[derive(Serialize, ToSchema)]
pub struct Network {
    /// The address of the host that is asked. It names the network in other requests.
    address: String,
    /// The name of its blueprint, if it answers.
    #[schema(required)]
    name: Option<String>,
    /// That of the host.
    #[schema(required)]
    host: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct View {
    network: String,
    /// Only the cells and propagators with this in their names, and their neighbours.
    search: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct NetworkGraph {
    name: String,
    /// The host that is asked, and then the others.
    hosts: Vec<Host>,
    #[serde(flatten)]
    drawing: Drawing,
}

#[derive(Serialize, ToSchema)]
pub struct Host {
    name: String,
    /// `member`, `left` or `shut out`.
    standing: &'static str,
    /// To the host that is asked: `up`, `none` or `self`.
    link: &'static str,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Selection {
    network: String,
    cell: String,
    /// Only those with this in their keys.
    search: Option<String>,
    /// How many to leave out first.
    offset: Option<u32>,
}

/// Up to 50 elements. Contradictions come first.
#[derive(Serialize, ToSchema)]
pub struct Elements {
    /// How many there are on all pages.
    total: usize,
    elements: Vec<Element>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = CellElement)]
pub struct Element {
    /// As JSON. A single cell has none.
    #[schema(required)]
    key: Option<String>,
    /// In words.
    value: String,
    contradiction: bool,
}

/// Lists the networks that the server was told to `--connect` to, and that of its own host.
#[utoipa::path(get, path = "/api/networks", tag = "networks", responses((status = 200, description = "In the order they were given.", body = List<Network>)))]
pub async fn list_networks(caller: Caller) -> Json<List<Network>> {
    let each = caller.server.networks.iter().map(|address| async {
        let address = address.to_string();
        let graph = caller.graph(&address).await.ok();
        let host = graph.as_ref().and_then(|own| Some(own.hosts.first()?.name.clone()));
        Network { address, name: graph.map(|own| own.name), host }
    });
    caller.list(join_all(each).await)
}

/// Gives a network's cells, propagators and hosts.
///
/// Values and counts need the right `data`. In a large network, those whose names are alike are folded into one node.
#[utoipa::path(get, path = "/api/network", tag = "networks", params(View), responses((status = 200, description = "As it is now.", body = NetworkGraph)))]
pub async fn draw_network(caller: Caller, Query(view): Query<View>) -> Answer<Json<NetworkGraph>> {
    let mut graph = caller.graph(&view.network).await?;
    for cell in graph.cells.iter_mut().filter(|_| !caller.has(Right::Data)) {
        (cell.elements, cell.contradictions, cell.value) = (None, None, None);
    }
    let drawing = Drawing::of(&graph, view.search.as_deref().unwrap_or_default());
    let host = |own: HostInfo| Host {
        standing: hosts::standing(own.standing),
        link: hosts::link(&own),
        name: own.name,
    };
    Ok(Json(NetworkGraph {
        name: graph.name,
        hosts: graph.hosts.into_iter().map(host).collect(),
        drawing,
    }))
}

/// Gives a page of a cell's elements.
#[utoipa::path(get, path = "/api/network/elements", tag = "networks", params(Selection), responses((status = 200, description = "The page.", body = Elements)))]
pub async fn list_elements(
    caller: Caller,
    Query(asked): Query<Selection>,
) -> Answer<Json<Elements>> {
    let (client, first) =
        (caller.client(&asked.network).await?, asked.offset.unwrap_or(0) as usize);
    // Such a cell is a part's own, as those of the key-value store are, whose reads must be recorded.
    if asked.cell.contains('#') {
        return Err(Problem::invalid(format!("no cell is named {:?}", asked.cell)));
    }
    let page = client
        .page(&asked.cell, asked.search.as_deref().unwrap_or_default(), first..first + PAGE)
        .await?;
    let elements = page.elements.into_iter().map(|own| Element {
        key: own.key,
        value: own.value,
        contradiction: own.is_contradiction,
    });
    Ok(Json(Elements { total: page.total, elements: elements.collect() }))
}

impl Caller {
    pub(super) async fn ask(&self, network: &str, request: &Request) -> Answer<remote::Answer> {
        if let Request::Steps { cell, .. } = request
            && cell.contains('#')
        {
            return Err(Problem::invalid(format!("no cell is named {cell:?}")));
        }
        let answer = self.client(network).await?.call(remote::encode(request)).await?;
        Ok(remote::decode(&answer).map_err(CallError::from)?)
    }

    async fn graph(&self, network: &str) -> Answer<Graph> {
        Ok(self.client(network).await?.graph().await?)
    }

    /// No request can have the server call an address that it was not started with.
    async fn client(&self, network: &str) -> Answer<Client> {
        let address = self.server.networks.iter().find(|own| own.to_string() == network);
        let unknown =
            || Problem::invalid(format!("the server was not told to --connect {network}"));
        let (address, identity) = address.zip(self.server.identity.as_ref()).ok_or_else(unknown)?;
        Ok(Client::new(identity, connect::resolve(address).await?)?)
    }
}
