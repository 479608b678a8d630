"""The trees of gradient boosting: small, grown best first from histograms of binned features."""
