from socialrl.report import figures


def test_the_last_digits_of_a_layout_do_not_reach_the_svg():
    def drawn(width):
        figure, axes = figures.panels(1, 2)
        axes[0].get_gridspec().set_width_ratios([1, width])
        for ax in axes:
            ax.plot([0, 1])
        return figures.as_svg(figure, simulated=False)

    assert drawn(2) == drawn(2 + 1e-12) != drawn(3)
