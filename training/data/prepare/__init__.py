"""From a Source to the Dataset that all trials share."""
