"""From a graph to the size of an effect: which adjustments the graph allows, and an estimate under each."""
