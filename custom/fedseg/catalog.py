"""The names that a plan can choose from, and the code behind each.

Entries are references, not imports, so that a plan can be checked without loading torch.
"""

NETWORKS = {
    "unet": "fedseg.learning.networks:classic_unet",
    "unet-small": "fedseg.learning.networks:small_unet",
    "unet-instance": "fedseg.learning.networks:instance_unet",
}

LABELLED_LEARNERS = {
    "supervised": "fedseg.learning.learners.supervised:Supervised",
    "noise-robust-dice": "fedseg.learning.learners.noise_robust:NoiseRobust",
    "partial-cross-entropy": "fedseg.learning.learners.supervised:PartialCrossEntropy",
}

UNLABELLED_LEARNERS = {
    "mean-teacher": "fedseg.learning.learners.mean_teacher:MeanTeacher",
}

LEARNERS = LABELLED_LEARNERS | UNLABELLED_LEARNERS
IGNORE = "ignore"  # In place of a learner: such frames are never drawn.

AGGREGATIONS = {
    "fedavg": "fedseg.aggregation:FedAvg",
    "fedprox": "fedseg.aggregation:FedAvg",  # It differs at the sites alone.
    "fedevi": "fedseg.aggregation:FedEvi",
}
