"""Resamplers and feature maps, which `pipeline` applies before any learner."""

from platform_core import Transformer, hookimpl


@hookimpl
def register_transformers() -> list[type[Transformer]]:
    from skewstream.transformers.cleaning import AllKnn, Enn, Ncl, Oss, Tomek
    from skewstream.transformers.extraction import Nmf, Pca, Svd
    from skewstream.transformers.filters import (
        EmbeddedSelect,
        EnsembleSelect,
        FilterSelect,
        MultivariateFilter,
    )
    from skewstream.transformers.hybrid import CvHybrid, HybridSampling, SmoteEnn, SmoteTomek
    from skewstream.transformers.oversampling import (
        Adasyn,
        BorderlineSmote,
        KmeansSmote,
        Ros,
        SmoteOversampler,
    )
    from skewstream.transformers.undersampling import (
        ClusterCentroids,
        ClusterNearest,
        MostDistant,
        NearMiss1,
        NearMiss2,
        NearMiss3,
        Rus,
    )

    return [
        *(Ros, SmoteOversampler, BorderlineSmote, Adasyn, KmeansSmote),
        *(Rus, MostDistant, NearMiss1, NearMiss2, NearMiss3, Oss, ClusterCentroids, ClusterNearest),
        *(Enn, AllKnn, Ncl, Tomek),
        *(HybridSampling, CvHybrid, SmoteEnn, SmoteTomek),
        *(Pca, Svd, Nmf),
        *(FilterSelect, MultivariateFilter, EnsembleSelect, EmbeddedSelect),
    ]
