//! The derive macro for propnet's `Lattice` trait. Use it through the `propnet` crate.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Data, DeriveInput, LitInt, LitStr, Path, parse_macro_input, parse_quote};

/// Makes a struct of lattices a lattice that merges field by field.
///
/// The struct is a contradiction if any field is. `#[lattice(...)]` takes:
///
/// - `name = "..."`: the name that hosts compare. The default is the struct's own.
/// - `version = 2`: see `Lattice::VERSION`.
/// - `crate = propnet_runtime`: where to find the trait, if not in `propnet`.
#[proc_macro_derive(Lattice, attributes(lattice))]
pub fn derive_lattice(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let input = parse_macro_input!(input as DeriveInput);
    expand(input).unwrap_or_else(syn::Error::into_compile_error).into()
}

struct Settings {
    name: String,
    version: u32,
    root: Path,
}

impl Settings {
    fn parse(input: &DeriveInput) -> syn::Result<Self> {
        let mut settings =
            Self { name: input.ident.to_string(), version: 1, root: parse_quote!(::propnet) };
        for attribute in input.attrs.iter().filter(|found| found.path().is_ident("lattice")) {
            attribute.parse_nested_meta(|meta| {
                if meta.path.is_ident("name") {
                    settings.name = meta.value()?.parse::<LitStr>()?.value();
                } else if meta.path.is_ident("version") {
                    settings.version = meta.value()?.parse::<LitInt>()?.base10_parse()?;
                } else if meta.path.is_ident("crate") {
                    settings.root = meta.value()?.parse()?;
                } else {
                    return Err(meta.error("expected `name`, `version` or `crate`"));
                }
                Ok(())
            })?;
        }
        Ok(settings)
    }
}

fn expand(mut input: DeriveInput) -> syn::Result<TokenStream> {
    let Settings { name, version, root } = Settings::parse(&input)?;
    let fields = match &input.data {
        Data::Struct(data) if !data.fields.is_empty() => &data.fields,
        _ => {
            let message = "`Lattice` can be derived only for a struct with at least one field";
            return Err(syn::Error::new_spanned(&input.ident, message));
        }
    };
    let members: Vec<_> = fields.members().collect();
    let labels = members.iter().map(|member| member.to_token_stream().to_string());
    let positions: Vec<_> = (0..members.len()).map(syn::Index::from).collect();
    let types: Vec<_> = fields.iter().map(|field| &field.ty).collect();
    let lattice = quote!(#root::lattice::Lattice);

    if !input.generics.params.is_empty() {
        let bounds = &mut input.generics.make_where_clause().predicates;
        bounds.push(parse_quote!(Self: #root::lattice::Datum));
        for field in &types {
            bounds.push(parse_quote!(#field: #lattice));
        }
    }
    let ident = &input.ident;
    let (parameters, arguments, bounds) = input.generics.split_for_impl();

    Ok(quote! {
        #[automatically_derived]
        impl #parameters #lattice for #ident #arguments #bounds {
            const VERSION: u32 = #version;

            fn name() -> ::std::string::String {
                let fields = [#(
                    ::std::format!("{}: {}", #labels, #root::lattice::signature::<#types>())
                ),*];
                ::std::format!("{}{{{}}}", #name, fields.join(", "))
            }

            fn merge(&mut self, other: &Self) -> ::core::option::Option<Self> {
                let deltas = (#(#lattice::merge(&mut self.#members, &other.#members),)*);
                (#(deltas.#positions.is_some())||*).then(|| Self {#(
                    #members: deltas.#positions
                        .or_else(#lattice::bottom)
                        .unwrap_or_else(|| ::core::clone::Clone::clone(&other.#members)),
                )*})
            }

            fn covers(&self, other: &Self) -> bool {
                #(#lattice::covers(&self.#members, &other.#members))&&*
            }

            fn is_contradiction(&self) -> bool {
                #(#lattice::is_contradiction(&self.#members))||*
            }

            fn admit(&mut self) -> ::core::result::Result<(), #root::lattice::Invalid> {
                #(#lattice::admit(&mut self.#members)?;)*
                ::core::result::Result::Ok(())
            }

            fn bottom() -> ::core::option::Option<Self> {
                ::core::option::Option::Some(Self { #(#members: #lattice::bottom()?),* })
            }

            fn size(&self) -> usize {
                #(#lattice::size(&self.#members))+*
            }
        }
    })
}
