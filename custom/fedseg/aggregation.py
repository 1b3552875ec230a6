"""Aggregation rules: how much each site counts in a round's average.

A rule gives a weight to every site of the run. The server rescales them over the sites whose updates it accepted.
"""

from fedseg.results import SiteRound

SiteWeights = dict[str, float]


class FedAvg:
    """Each site counts by its size."""

    asks_for_uncertainty = False  # Whether sites measure a surrogate, averaged by `before`, for `after` to use.

    def before(self, sizes: SiteWeights, carried: SiteWeights) -> SiteWeights:
        """The weights as a round begins. `carried` is what `after` gave in the last round, and empty at first."""
        return sizes

    def after(self, weights: SiteWeights, sites: dict[str, SiteRound]) -> SiteWeights:
        """The weights for the round's aggregate, given what the `sites` that took part reported."""
        return weights


class FedEvi(FedAvg):
    """Chen et al.: a site gains weight where the surrogate is unsure of its frames, and its own model is not."""

    asks_for_uncertainty = True
    FLOOR = 1e-3

    def before(self, sizes: SiteWeights, carried: SiteWeights) -> SiteWeights:
        return normalised(normalised(sizes) | carried)

    def after(self, weights: SiteWeights, sites: dict[str, SiteRound]) -> SiteWeights:
        raised = {
            name: weights[name] + site.epistemic / max(site.aleatoric, 1e-12)
            for name, site in sorted(sites.items())
            if site.epistemic is not None and site.aleatoric is not None
        }
        # They divide what they held among themselves, so that a site which gave no figures keeps its weight.
        held = sum(weights[name] for name in raised)
        revised = weights | {name: held * share for name, share in normalised(raised).items()}
        return normalised({name: max(weight, self.FLOOR) for name, weight in revised.items()})


def normalised(weights: SiteWeights) -> SiteWeights:
    total = sum(weights[name] for name in sorted(weights))
    return {name: weights[name] / total for name in sorted(weights)}
