#include "collective/algorithm.hpp"

#include <array>

#include "collective/families.hpp"

namespace ferry {
namespace {

struct Service {
  Operation operation = Operation::point_to_point;
  Builder builder = nullptr;
};

struct Entry {
  Algorithm algorithm;
  const char* name;
  std::array<Service, 12> services;
};

using enum Operation;

constexpr std::array<Entry, algorithm_count> table = {{
    {Algorithm::automatic, "auto", {}},
    {Algorithm::tree,
     "tree",
     {{{broadcast, tree::build_broadcast},
       {reduce, tree::build_reduce},
       {scatter, tree::build_scatter},
       {gather, tree::build_gather}}}},
    {Algorithm::scatter_gather, "scatter_gather", {{{broadcast, scatter_gather::build_broadcast}}}},
    {Algorithm::doubling,
     "doubling",
     {{{barrier, doubling::build_barrier},
       {all_gather, doubling::build_all_gather},
       {all_reduce, doubling::build_all_reduce},
       {scan, doubling::build_scan},
       {exscan, doubling::build_exscan}}}},
    {Algorithm::bruck,
     "bruck",
     {{{all_gather, bruck::build_all_gather}, {all_to_all, bruck::build_all_to_all}}}},
    {Algorithm::pairwise,
     "pairwise",
     {{{all_to_all, pairwise::build_all_to_all},
       {all_to_allv, pairwise::build_all_to_all},
       {reduce_scatter, pairwise::build_reduce_scatter},
       {reduce_scatterv, pairwise::build_reduce_scatter}}}},
    {Algorithm::ring,
     "ring",
     {{{all_gather, ring::build_all_gather},
       {all_gatherv, ring::build_all_gather},
       {all_reduce, ring::build_all_reduce},
       {reduce_scatter, ring::build_reduce_scatter},
       {reduce_scatterv, ring::build_reduce_scatter}}}},
    {Algorithm::halving,
     "halving",
     {{{reduce, halving::build_reduce}, {all_reduce, halving::build_all_reduce}}}},
    {Algorithm::linear,
     "linear",
     {{{scatter, linear::build_scatter},
       {scatterv, linear::build_scatter},
       {gather, linear::build_gather},
       {gatherv, linear::build_gather}}}},
    {Algorithm::publish,
     "publish",
     {{{broadcast, publish::build_broadcast},
       {all_gather, publish::build_all_gather},
       {all_gatherv, publish::build_all_gather},
       {all_reduce, publish::build_all_reduce}}}},
    {Algorithm::ordered,
     "ordered",
     {{{reduce, ordered::build_reduce},
       {all_reduce, ordered::build_all_reduce},
       {reduce_scatter, ordered::build_reduce_scatter},
       {reduce_scatterv, ordered::build_reduce_scatter}}}},
    {Algorithm::hierarchical,
     "hierarchical",
     {{{barrier, hierarchical::build_barrier},
       {broadcast, hierarchical::build_broadcast},
       {reduce, hierarchical::build_reduce},
       {all_reduce, hierarchical::build_all_reduce},
       {scatter, hierarchical::build_scatter},
       {gather, hierarchical::build_gather},
       {all_gather, hierarchical::build_all_gather},
       {all_gatherv, hierarchical::build_all_gather},
       {all_to_all, hierarchical::build_all_to_all},
       {all_to_allv, hierarchical::build_all_to_allv},
       {reduce_scatter, hierarchical::build_reduce_scatter},
       {reduce_scatterv, hierarchical::build_reduce_scatter}}}},
}};

constexpr const Entry& entry_of(Algorithm algorithm) {
  return table[static_cast<size_t>(algorithm)];
}

constexpr bool table_follows_enum() {
  for (const Entry& entry : table) {
    if (&entry_of(entry.algorithm) != &entry) return false;
  }
  return true;
}
static_assert(table_follows_enum());

}  // namespace

const char* algorithm_name(Algorithm algorithm) { return entry_of(algorithm).name; }

Builder find_builder(Algorithm algorithm, Operation operation) {
  if (operation == split) operation = all_gather;
  for (const Service& service : entry_of(algorithm).services) {
    if (service.operation == operation) return service.builder;
  }
  return nullptr;
}

}  // namespace ferry
