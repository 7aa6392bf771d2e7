"""Writes collective schedules in MSCCL's XML, with one element on each line."""


def step(kind, source="i0", destination="o0", count=1, needs=(-1, -1)):
    """A source or destination is a buffer's letter and an offset."""
    return (
        f'type="{kind}" srcbuf="{source[0]}" srcoff="{source[1:]}" dstbuf="{destination[0]}" '
        f'dstoff="{destination[1:]}" cnt="{count}" depid="{needs[0]}" deps="{needs[1]}" hasdep="1"'
    )


def block(*steps, send=-1, recv=-1, channel=0):
    return f'send="{send}" recv="{recv}" chan="{channel}"', steps


def schedule(collective, chunks, gpus, proto="Simple", more='inplace="0"'):
    """`gpus` has a list of blocks for each."""
    lines = [
        f'<algo name="test" proto="{proto}" nchunksperloop="{chunks}" ngpus="{len(gpus)}" '
        f'coll="{collective}" {more}>'
    ]
    for rank, blocks in enumerate(gpus):
        lines += [f'<gpu id="{rank}" i_chunks="{chunks}" o_chunks="{chunks}" s_chunks="{chunks}">']
        for number, (peers, steps) in enumerate(blocks):
            lines += [f'<tb id="{number}" {peers}>']
            lines += [f'<step s="{index}" {own}/>' for index, own in enumerate(steps)]
            lines += ["</tb>"]
        lines += ["</gpu>"]
    return "\n".join([*lines, "</algo>\n"])


def ring(ranks, collective="allreduce", orders=None, proto="Simple", more=""):
    """In place. `orders` has each channel's ranks, in the order in which data goes round."""
    orders = orders or [range(ranks)]
    reducing = ["s"] + ["rrs"] * (ranks - 2)
    kinds, first = {
        "allreduce": ([*reducing, "rrcs", *["rcs"] * (ranks - 2), "r"], 0),
        "allgather": (["s", *["rcs"] * (ranks - 2), "r"], 0),
        "reduce_scatter": ([*reducing, "rrc"], -1),
    }[collective]
    buffer, gpus = "o" if collective == "allgather" else "i", [[] for _ in range(ranks)]
    for channel, order in enumerate(orders):
        for place, rank in enumerate(order):
            owners = [order[(place + first - move) % ranks] for move in range(len(kinds))]
            slots = [f"{buffer}{owner * len(orders) + channel}" for owner in owners]
            steps = map(step, kinds, slots, slots)
            peers = {"send": order[(place + 1) % ranks], "recv": order[place - 1]}
            gpus[rank].append(block(*steps, **peers, channel=channel))
    return schedule(collective, ranks * len(orders), gpus, proto, f'inplace="1" {more}')


def direct(ranks, collective):
    """Each chunk goes straight to where it is needed."""

    def route(source, sink):
        """Where it is read and where it is written; or None."""
        return {
            "alltoall": (f"i{sink}", f"o{source}"),
            "gather": ("i0", f"o{source}") if sink == 0 else None,
            "scatter": (f"i{sink}", "o0") if source == 0 else None,
            "broadcast": ("i0", "o0") if source == 0 else None,
            "sendrecv": ("i0", "o0") if sink == (source + 1) % ranks else None,
        }[collective]

    gpus = [[] for _ in range(ranks)]
    for source in range(ranks):
        for sink in ((source + ahead) % ranks for ahead in range(ranks)):
            slots = route(source, sink)
            if slots and source == sink:
                gpus[source].append(block(step("cpy", *slots)))
            elif slots:
                gpus[source].append(block(step("s", *slots), send=sink))
                gpus[sink].append(block(step("r", *slots), recv=source))
    return schedule(collective, 1 if collective in ("broadcast", "sendrecv") else ranks, gpus)


def rail_rings(hosts, gpus):
    """Orders for `ring`, in which each channel enters the hosts by a GPU of its own."""

    def order(rail):
        within = [(rail + 1 + i) % gpus for i in range(gpus)]
        return [host * gpus + gpu for host in range(hosts) for gpu in within]

    return [order(rail) for rail in range(gpus)]
