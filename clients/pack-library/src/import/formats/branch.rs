//! Finds the branch that the user sees in a tree of edits and regenerations.

use std::collections::HashMap;

use jiff::Timestamp;

pub struct Node<'a> {
    pub id: &'a str,
    pub parent: Option<&'a str>,
    pub time: Option<Timestamp>,
}

/// The indexes from the root down to `leaf`, or failing that through the newest node. Times only
/// choose between branches: within one they are often out of order.
pub fn active(nodes: &[Node], leaf: Option<&str>) -> Vec<usize> {
    let index: HashMap<_, _> = nodes.iter().enumerate().map(|(at, node)| (node.id, at)).collect();
    let parents: Vec<_> = nodes.iter().map(|node| index.get(node.parent?).copied()).collect();
    if nodes.iter().all(|node| node.parent.is_none()) {
        return (0..nodes.len()).collect();
    }
    let mut next = leaf.and_then(|leaf| index.get(leaf).copied());
    next = next.or_else(|| newest_leaf(nodes, &parents));
    let (mut branch, mut seen) = (Vec::new(), vec![false; nodes.len()]);
    while let Some(at) = next.filter(|at| !seen[*at]) {
        seen[at] = true;
        branch.push(at);
        next = parents[at];
    }
    branch.reverse();
    branch
}

fn newest_leaf(nodes: &[Node], parents: &[Option<usize>]) -> Option<usize> {
    let recency = |at: &usize| (nodes[*at].time, *at);
    let mut newest_child = vec![None; nodes.len()];
    for (at, parent) in parents.iter().enumerate() {
        if let Some(parent) = *parent {
            newest_child[parent] = newest_child[parent].into_iter().chain([at]).max_by_key(recency);
        }
    }
    let newest = (0..nodes.len()).max_by_key(recency);
    std::iter::successors(newest, |at| newest_child[*at]).take(nodes.len()).last()
}
