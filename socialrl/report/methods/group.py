CORRECTIONS = {
    "peak": "the largest statistic",
    "cluster_size": "cluster size",
    "cluster_mass": "cluster mass",
    "tfce": "threshold-free cluster enhancement",
}
