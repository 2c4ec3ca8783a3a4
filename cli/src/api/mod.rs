//! The JSON API. Each route is given its rights once, which both guard it and go into its description.

mod caller;
mod catalog;
mod derivation;
mod fold;
mod kv;
mod layout;
mod networks;
mod plan;
mod policies;
mod problem;
mod queries;
mod retractions;
mod run;
mod runs;
mod sites;

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::Response;
use axum::routing::any;
use propnet::net::{Address, Identity};
use propnet_sql::Engine;
use utoipa::OpenApi;
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::caller::{Caller, List};
pub use self::problem::Problem;
use self::problem::{Answer, Json};
pub use self::sites::{Layout, load_tpch};
use crate::arguments::Home;
use crate::token::Right::{self, Admin, Data, Provenance};

pub const MAX_BODY_BYTES: usize = 1 << 20;

const ANY: &[Right] = &[Data, Provenance, Admin];

/// What the routes work on.
pub struct Server {
    home: Home,
    engine: Engine,
    identity: Option<Identity>,
    networks: Vec<Address>,
    needs_tokens: bool,
    runs: run::Runs,
    samples: queries::Samples,
}

#[derive(OpenApi)]
#[openapi(
    info(
        title = "propnet",
        version = "1",
        description = "What `propnet serve` answers under `/api`. Where it asks for tokens, each operation needs one of the rights that it lists."
    ),
    components(schemas(Problem))
)]
struct Description;

impl Server {
    pub fn new(
        home: &Home,
        engine: &Engine,
        identity: Option<Identity>,
        networks: Vec<Address>,
        needs_tokens: bool,
    ) -> Arc<Self> {
        let (home, engine, (runs, samples)) = (home.clone(), engine.clone(), Default::default());
        Arc::new(Self { home, engine, identity, networks, needs_tokens, runs, samples })
    }

    /// Takes samples of the queries, and ends the runs that nobody reads. It never returns.
    pub async fn keep_up(&self) {
        tokio::join!(self.samples.take(&self.engine), self.runs.expire());
    }
}

/// The API, and all else for the schema registry.
pub fn routes(server: &Arc<Server>, registry: Router) -> Router {
    let unknown = || {
        any(async || {
            Problem::new(StatusCode::NOT_FOUND, "there is no such route; see /api/openapi.json")
        })
    };
    let api = described().split_for_parts().0.route("/api/{*rest}", unknown());
    let other_method = async || {
        Problem::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "this route takes another method; see /api/openapi.json",
        )
    };
    api.method_not_allowed_fallback(other_method)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .fallback_service(registry.layer(from_fn(guard_registry)))
        .layer(from_fn_with_state(Arc::clone(server), caller::identify))
}

fn described() -> OpenApiRouter {
    let for_anyone = OpenApiRouter::new()
        .routes(routes!(describe))
        .routes(routes!(caller::session))
        .routes(routes!(catalog::list_tables))
        .routes(routes!(catalog::describe_table))
        .routes(routes!(networks::list_networks))
        .routes(routes!(networks::draw_network))
        .routes(routes!(kv::list_kv_policies))
        .routes(routes!(sites::list_sites))
        .routes(routes!(policies::list_policies))
        .routes(routes!(layout::lay_out));
    let data = OpenApiRouter::new()
        .routes(routes!(runs::start_run))
        .routes(routes!(runs::next_page))
        .routes(routes!(runs::cancel_run))
        .routes(routes!(runs::download_csv))
        .routes(routes!(networks::list_elements))
        .routes(routes!(queries::list_rejects))
        .routes(routes!(kv::browse_kv))
        .routes(routes!(plan::plan_query));
    let provenance = OpenApiRouter::new()
        .routes(routes!(derivation::explain_rows))
        .routes(routes!(derivation::explain_cell))
        .routes(routes!(retractions::list_retractions))
        .routes(routes!(kv::read_history));
    let operation = OpenApiRouter::new()
        .routes(routes!(queries::list_queries))
        .routes(routes!(queries::list_samples))
        .routes(routes!(queries::list_schemas));
    let admin = OpenApiRouter::new()
        .routes(routes!(retractions::retract))
        .routes(routes!(retractions::restore))
        .routes(routes!(queries::stop_query))
        .routes(routes!(queries::resume_query))
        .routes(routes!(kv::enable_kv_policy))
        .routes(routes!(kv::disable_kv_policy))
        .routes(routes!(sites::connect_site))
        .routes(routes!(sites::drop_site))
        .routes(routes!(sites::add_tpch))
        .routes(routes!(policies::create_policy))
        .routes(routes!(policies::change_policy, policies::drop_policy))
        .routes(routes!(policies::switch_policy));
    let mut description = Description::openapi();
    let bearer = SecurityScheme::Http(HttpBuilder::new().scheme(HttpAuthScheme::Bearer).build());
    description.components.get_or_insert_default().add_security_scheme("token", bearer);
    description.info.contact = None;
    OpenApiRouter::with_openapi(description)
        .merge(needing(ANY, for_anyone))
        .merge(needing(&[Data], data))
        .merge(needing(&[Provenance], provenance))
        .merge(needing(&[Data, Admin], operation))
        .merge(needing(
            &[Provenance, Admin],
            OpenApiRouter::new().routes(routes!(retractions::preview_impact)),
        ))
        .merge(needing(&[Admin], admin))
}

/// Keeps routes for those who have one of some rights, and says so in their description.
fn needing(rights: &'static [Right], mut routes: OpenApiRouter) -> OpenApiRouter {
    let problem = Content::new(Some(Ref::from_schema_name("Problem")));
    let refusal = ResponseBuilder::new()
        .description("It was not done.")
        .content("application/json", problem)
        .build();
    for path in routes.get_openapi_mut().paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.post, &mut path.put, &mut path.delete].into_iter().flatten()
        {
            let each =
                rights.iter().map(|right| SecurityRequirement::new("token", [right.to_string()]));
            operation.security = Some(each.collect());
            operation.responses.responses.insert("default".to_owned(), refusal.clone().into());
        }
    }
    let guard = async |State(rights): State<&'static [Right]>,
                       caller: Caller,
                       request: Request,
                       next: Next| {
        caller.check_any(rights)?;
        Answer::Ok(next.run(request).await)
    };
    routes.route_layer(from_fn_with_state(rights, guard))
}

/// Producers and consumers need the right to data.
async fn guard_registry(caller: Caller, mut request: Request, next: Next) -> Answer<Response> {
    let is_routine = request.method().is_safe()
        || request.method() == Method::POST
            && ["/subjects/", "/compatibility/"]
                .iter()
                .any(|own| request.uri().path().starts_with(own));
    caller.check_any(if is_routine { &[Data] } else { &[Admin] })?;
    if caller.server.needs_tokens {
        // It would be passed on to the registry behind this one.
        request.headers_mut().remove(header::AUTHORIZATION);
    }
    Ok(next.run(request).await)
}

/// This description.
#[utoipa::path(get, path = "/api/openapi.json", tag = "server", responses((status = 200, description = "OpenAPI 3.1.", body = Object)))]
async fn describe() -> Json<openapi::OpenApi> {
    Json(described().into_openapi())
}
