"""The rules for changing the past, written as plainly as they can be, to hold the ledger to.

It keeps everything in lists and searches them. Of the product it uses only the public event models,
a ruleset's keys, and the rating models' arithmetic.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

import rating_schemas as schemas
from rating_worker.rules.aliases import is_alias
from rating_worker.rules.contest import contest_of
from rating_worker.rules.models.base import Played
from rating_worker.rules.ruleset import Ruleset

MODELS = {model.model_fields["type"].default: model for model in schemas.InboundEvent.__args__}
COUNTED_AS = {"win": "wins", "draw": "draws", "loss": "losses"}


class Refused(Exception):
    pass


@dataclass
class Version:
    event: object
    # For each seat: the account that it counts for or None, and the player as sent.
    accounts: list
    players: list
    contest: object
    time: datetime
    # The whole ruleset, then its game's part of it, and the name of that part's table if it is one.
    ruleset: Ruleset = None
    rules: Ruleset = None
    table: str = None
    game_class: str = ""
    pools: list = field(default_factory=list)
    brought_its_time: bool = True


@dataclass
class Share:
    """One player's part in one game and pool."""

    account: str
    pool: str
    found: object
    delta: int = 0
    moved: int = 0
    seated: bool = False
    played: Played = None
    # Of the last version that had the player in the pool.
    rules: Ruleset = None
    # What each change that it has had really moved.
    moved_by: dict = field(default_factory=dict)


@dataclass
class Game:
    id: str
    place: int
    versions: list
    shares: list = field(default_factory=list)
    # What each pool had learned when the game first came to it.
    learned: dict = field(default_factory=dict)
    annulled: bool = False
    annulments: int = 0
    refunds: int = 0
    # Each refund's player, by ids. The same when the last version came, and after each since.
    forfeits: tuple = ()
    forfeits_before: tuple = ()
    refunded_last: list = field(default_factory=list)

    @property
    def stands(self):
        return not self.annulled and bool(self.versions[-1].pools)


@dataclass
class Person:
    standings: dict = field(default_factory=dict)
    name: str = None
    named_at: int = -1
    replaced: tuple = ()
    hidden: bool = False
    banned: bool = False
    # The pools in which a rating was set, and all in which a game has had them.
    was_set: set = field(default_factory=set)
    has_had: set = field(default_factory=set)


class Reference:
    def __init__(self, rules, follows_adoptions=True):
        self.first_rules, self.follows_adoptions = rules, follows_adoptions
        self.games, self.event_ids, self.awaited, self.last_rated = {}, set(), set(), {}
        self.clock, self.place = None, 0
        # What was decided, for a recompute to do again: each entry's place, and a function.
        self.decided = []
        # Each entry's place and time, and the ids of the entries that are back-fills.
        self.times, self.backfills = [], set()
        self._start()

    def _start(self):
        self.rules, self.people, self.merges = self.first_rules, {}, []
        self.learned = {}
        # Every move of an account's rating, and those that the last entry announced.
        self.moves, self.announced = [], []

    def apply(self, log_id, sent):
        """Returns what it announces, as (cause, game, player, pool, old rating, new rating)."""
        self.place, self.announced = self.place + 1, []
        self.now = datetime.fromtimestamp(int(log_id.split("-")[0]) / 1000, UTC)
        try:
            event = MODELS[sent.get("type", "game.ended")].model_validate(sent)
        except (KeyError, ValueError):
            self.times.append((self.place, self.now))
            return []
        if log_id in self.backfills:
            return self.backfill(event)
        is_game = event.type == "game.ended"
        self.times.append((self.place, (is_game and self.credible(event.ended_at)) or self.now))
        event_id = getattr(event, "event_id", None)
        with suppress(Refused):
            if event_id is None or event_id not in self.event_ids:
                getattr(self, "on_" + event.type.replace(".", "_"))(event)
                self.event_ids.add(event_id)
        return self.announced

    def decide(self, action):
        self.decided.append((self.place, action))
        action()

    def recompute(self):
        last = self.place
        self._start()
        for place, action in sorted(self.decided, key=lambda each: each[0]):
            self.place = place
            action()
        self.place = last

    # Who is who

    def holder(self, account):
        for _, old, new, _ in self.merges:
            account = new if account == old else account
        return account

    def ids(self, account):
        merged = [old for _, old, new, _ in self.merges if new == account]
        return [account, *(each for old in merged for each in self.ids(old))]

    def person(self, account):
        return self.people.setdefault(self.holder(account), Person())

    def is_rated(self, person, pool):
        held = person.standings.get(pool)
        return bool(held and (held.games or pool in person.was_set))

    def was_dropped(self, account, pool, since):
        for place, old, new, keeps_old in self.merges:
            if place > since and pool in keeps_old and account == (new if keeps_old[pool] else old):
                return True
            account = new if account == old else account
        return False

    def had_the_rating(self, account, pool, since):
        for place, old, new, keeps_old in reversed(self.merges):
            if place > since and account == new and keeps_old.get(pool):
                account = old
        return account

    # Games

    def on_game_ended(self, event):
        if event.game_id in self.games:
            return
        version = self.read(event, self.credible(event.ended_at) or self.now, self.rules)
        self.judge(version, bars=("interval", "ban", "pair"))
        game = self.games[event.game_id] = Game(event.game_id, self.place, [version])
        if version.pools and game.id in self.awaited:
            game.annulled, game.annulments = True, 1
        elif version.pools:
            self.last_rated |= {
                (it, version.table): event.ended_at or self.now for it in version.accounts
            }
        self.decide(lambda: self.rate_at_its_place(game))

    def backfill(self, event):
        """A recompute must follow. It moves the game to just before the first later entry."""
        game, time = Game(event.game_id, self.place, []), event.ended_at
        later = next((place for place, at in self.times if at > time), self.place)

        def rate(bars=("ban",)):
            game.place, game.versions = self.place, [self.read(event, time, self.rules)]
            self.judge(game.versions[0], bars)
            self.games[game.id] = game
            self.rate_at_its_place(game)

        rate(bars=())
        self.decided.append((later - 1 + time.timestamp() / 1e10, rate))
        return []

    def rate_at_its_place(self, game):
        """Only the last version moves anybody, but each notes the standings that it finds."""
        game.shares, game.learned = [], {}
        for version in game.versions[:-1]:
            self.rate(game, version, counts=False)
        cause = "game" if len(game.versions) == 1 else "correction"
        game.forfeits = game.forfeits_before
        self.rate(game, game.versions[-1], counts=not game.annulled, cause=cause, teaches=True)
        for forfeits in game.refunded_last:
            game.forfeits = forfeits
            self.rate(game, game.versions[-1], cause="annulment", is_refund=True)
        if not game.annulled:
            self.take_names(game, game.versions[-1])

    def on_game_corrected(self, event):
        game = self.games.get(event.game_id) or self.refuse()
        ends = [each.event.ended_at for each in game.versions if each.brought_its_time]
        time = event.ended_at not in (ends[-1], game.versions[-1].time) and self.credible(
            event.ended_at
        )
        rated = [each for each in game.versions if each.pools]
        rated_by = [
            each.ruleset
            for each in rated
            if each.event.game == event.game
            or event.game in each.ruleset.tables
            or event.game not in self.rules.tables
        ]
        for ruleset in [*rated_by, self.rules]:
            try:
                version = self.read(event, time or game.versions[-1].time, ruleset)
                self.judge(version, bars=() if rated else ("ban", "pair"))
                break
            except Refused:
                continue
        else:
            self.refuse()
        version.brought_its_time = bool(time)
        game.versions.append(version)
        game.annulled, game.refunded_last, game.forfeits_before = False, [], game.forfeits
        self.rate(game, version, cause="correction")
        self.take_names(game, version)
        for account in filter(None, version.accounts if version.pools else ()):
            key = account, version.table
            self.last_rated[key] = max(version.time, self.last_rated.get(key, version.time))
        # From now on it names each player as they were at the game's place.
        for seat, account in enumerate(version.accounts if version.pools else ()):
            if account:
                player = version.players[seat]
                version.accounts[seat] = self.share(
                    game, player.id, account, version.pools[0]
                ).account

    def on_game_annulled(self, event):
        game = self.games.get(event.game_id)
        if game is None:
            return self.refuse() if event.refund_of else self.awaited.add(event.game_id)
        before = game.refunds if event.refund_of else game.annulments
        if game.annulled or (before and event.event_id is None):
            return None
        version = game.versions[-1] if game.stands else self.refuse()
        if not event.refund_of:
            return self.annul(game)
        banned = self.ids(self.holder(event.refund_of))
        if not any(self.same(it, event.refund_of) for it in version.accounts):
            self.refuse()
        if not any(self.is_among(ids, event.refund_of) for ids in game.forfeits):
            game.forfeits, game.refunds = (*game.forfeits, banned), game.refunds + 1
            game.refunded_last = [*game.refunded_last, game.forfeits]
            self.rate(game, version, cause="annulment", is_refund=True)
        return None

    def is_among(self, ids, account):
        return any(self.same(each, account) for each in ids)

    def annul(self, game):
        game.annulled, game.annulments = True, game.annulments + 1
        game.forfeits, game.forfeits_before, game.refunded_last = (), (), []
        self.settle(game, {}, "annulment")

    def read(self, event, time, ruleset):
        rules = ruleset.tables.get(event.game, ruleset)
        if rules.only_listed_games:
            self.refuse()
        if event.sides:
            sides = [
                (
                    side.place,
                    [
                        schemas.SidePlayer(id=it) if isinstance(it, str) else it
                        for it in side.players
                    ],
                )
                for side in event.sides
            ]
        else:
            places = {"white": (1, 2), "black": (2, 1), "draw": (1, 1)}[event.result]
            sides = []
            for seat, place in zip(("white", "black"), places, strict=True):
                about = {key: getattr(event, f"{seat}_{key}") for key in ("name", "kind", "rating")}
                left = event.termination == "walkout" and place == 2
                sides.append(
                    (place, [schemas.SidePlayer(id=getattr(event, seat), left=left, **about)])
                )
        everybody = [self.holder(it.id) for _, team in sides for it in team if it.kind == "account"]
        if len(set(everybody)) < len(everybody):
            self.refuse()
        people = [(at, team) for at, team in sides if all(it.kind != "computer" for it in team)]
        machines = [team for _, team in sides if all(it.kind == "computer" for it in team)]
        if rules.rate_around_computers and 2 <= len(people) == len(sides) - len(machines):
            sides = people
        seats = [player for _, players in sides for player in players]
        contest = contest_of(
            tuple(player.kind for player in seats),
            tuple(player.left for player in seats),
            tuple(len(players) for _, players in sides),
            tuple(place for place, _ in sides),
            not event.sides,
        )
        accounts = [self.holder(it.id) if it.kind == "account" else None for it in seats]
        if rules.bayesian and event.white_score is not None and not any(contest.left):
            margin = abs(event.white_score - event.black_score)
            contest = replace(contest, margin=margin, has_scores=True)
        table = None if rules is ruleset else event.game
        return Version(event, accounts, seats, contest, time, ruleset, rules, table)

    def credible(self, ended_at):
        return ended_at if ended_at and ended_at <= self.now + timedelta(days=1) else None

    def judge(self, version, bars):
        event, accounts = version.event, [*filter(None, version.accounts)]
        rules, version.game_class = version.rules, "casual"
        if "computer" in version.contest.kinds:
            version.game_class = "computer"
            return
        if event.termination == "aborted" or event.half_moves < rules.minimum_half_moves:
            version.game_class = "aborted"
            return
        if not event.rated or (None in version.accounts and not rules.rate_guests):
            return
        if rules.uneven_sides == "casual" and len({len(it) for it in version.contest.sides}) > 1:
            return
        interval = timedelta(seconds=rules.seconds_between_rated_games)
        if (event.clock_seconds is None and rules.pools.by_speed) or (
            interval and not event.ended_at
        ):
            self.refuse()
        earlier = [at for it in accounts if (at := self.last_rated.get((it, version.table)))]
        met = [
            game
            for game in self.games.values()
            if game.stands and game.versions[-1].time.date() == version.time.date()
            if game.versions[-1].table == version.table
            if sorted(self.holder(it) or "" for it in game.versions[-1].accounts)
            == sorted(accounts)
        ]
        is_duel = len(accounts) == len(version.accounts) == 2
        barred = {
            "interval": interval and any(abs(event.ended_at - it) < interval for it in earlier),
            "ban": any(self.person(it).banned for it in accounts),
            "pair": is_duel and len(met) >= (rules.games_per_pair_per_day or len(met) + 1),
        }
        if not any(barred[bar] for bar in bars):
            pools = rules.pools.of(event.game, event.clock_seconds or 0, 0)
            season = rules.seasons and rules.seasons.at(version.time)
            version.game_class = "rated"
            version.pools = pools + [f"{pool}@{season}" for pool in pools if season]

    def share(self, game, named, account, pool, model=None, time=None):
        ids = self.ids(self.holder(account))
        own = [it for id_ in ids for it in game.shares if (it.account, it.pool) == (id_, pool)]
        if own:
            return min(own, key=lambda it: (not it.seated, it.account != named))
        person = self.person(account)
        others = {name: it for name, it in person.standings.items() if self.is_rated(person, name)}
        for each in game.shares:
            if each.played and self.same(each.account, account):
                held = others.pop(each.pool, None)
                if held and (held.games > 1 or each.pool in person.was_set):
                    dropped = self.was_dropped(each.account, each.pool, game.place)
                    others[each.pool] = replace(
                        held, rating=held.rating - each.moved * (not dropped)
                    )
        found = person.standings.get(pool) or model.standing_in(others, pool, time)
        found = replace(found, wins=0, draws=0, losses=0, log_id="")
        then = self.had_the_rating(self.holder(account), pool, game.place)
        game.shares.append(Share(then, pool, found))
        return game.shares[-1]

    def same(self, one, other):
        return self.holder(one) == self.holder(other)

    def rate(self, game, version, counts=True, cause=None, is_refund=False, teaches=False):
        model, wanted, seated = version.rules.model, {}, []
        for pool in version.pools:
            shares = [
                account
                and self.share(
                    game, account if is_refund else it.id, account, pool, model, version.time
                )
                for account, it in zip(version.accounts, version.players, strict=True)
            ]
            all_time = pool.partition("@")[0]
            before = [
                share.found
                if share
                else model.standing_in({all_time: model.start(player.rating)}, pool, version.time)
                for share, player in zip(shares, version.players, strict=True)
            ]
            known = game.learned.setdefault(all_time, self.learned.get(all_time, ()))
            contest = replace(version.contest, learned=known)
            after, learned = model.rate_and_learn(before, contest, version.time, "")
            if teaches and counts and pool == all_time:
                self.learned[pool] = learned
            for share, new, finish in zip(shares, after, version.contest.finishes, strict=True):
                if share:
                    seated.append(share)
                    self.person(share.account).has_had.add(pool)
                    delta = new.rating - share.found.rating
                    void = any(
                        delta > 0 if self.is_among(ids, share.account) else delta < 0
                        for ids in game.forfeits
                    )
                    if counts and not void and (share.played or not is_refund):
                        wanted[id(share)] = Played(new, finish)
        for share in game.shares:
            share.seated = any(share is each for each in seated)
            share.rules = version.rules if share.seated else share.rules
        self.settle(game, wanted, cause, is_refund)

    def settle(self, game, wanted, cause, is_refund=False):
        before = {}
        dropped = [it for it in game.shares if self.was_dropped(it.account, it.pool, game.place)]
        for share in [*dropped, *game.shares]:
            was, will = share.played, wanted.get(id(share))
            if was == will:
                continue
            person, pool, absent = self.person(share.account), share.pool, Played(share.found, None)
            today = self.rules.for_pool(pool)
            now = person.standings.get(pool) or today.model.judged(share.found)
            before.setdefault((self.holder(share.account), pool), now)
            delta = will.after.rating - share.found.rating if will else 0
            points = (share.moved_by.get(delta, delta) if will else 0) - share.moved
            points = max(points, 0) if is_refund and share.delta < 0 else points
            if (floor := today.lowest_rating) is not None:
                points = max(points, min(floor - now.rating, 0))
            counts = {"games": max(now.games + bool(will) - bool(was), 0)}
            for finish, name in COUNTED_AS.items():
                more = ((will or absent).finish == finish) - ((was or absent).finish == finish)
                counts[name] = max(getattr(now, name) + more, 0)
            if not self.was_dropped(share.account, pool, game.place):
                # The model knows what becomes of the peak and the deviation.
                revised = share.rules.model.revised(now, was or absent, will or absent, points)
                now, share.moved = (
                    replace(revised, rating=now.rating + points),
                    share.moved + points,
                )
            person.standings[pool] = today.model.judged(replace(now, **counts))
            share.played, share.delta = will, delta
            share.moved_by |= {delta: share.moved} if will else {}
        for (account, pool), old in before.items():
            if (new := self.person(account).standings[pool]) != old:
                self.moved(cause, game.id, account, pool, old, new)

    def moved(self, cause, game_id, account, pool, old, new, announce=True):
        self.moves.append((cause, game_id, account, pool, old.rating, new.rating))
        self.announced += self.moves[-1:] if announce else []

    def take_names(self, game, version):
        for account, player in zip(version.accounts, version.players, strict=True):
            name = player.name if account == player.id else None
            person = name and self.person(account)
            if not person or person.hidden or name in person.replaced:
                continue
            is_known = version.pools or (version.game_class == "casual" and not person.standings)
            if is_known and game.place >= person.named_at:
                person.name, person.named_at, person.replaced = name, game.place, ()

    # Accounts

    def on_rating_set(self, event):
        person, pool = self.person(event.player_id), event.pool
        floor = self.rules.for_pool(pool).lowest_rating
        is_new = pool not in person.standings and pool not in person.has_had
        too_low = floor is not None and event.rating < floor
        if not self.rules.can_have(pool) or too_low or (is_new and event.games is None):
            self.refuse()

        def set_rating():
            account, model = self.holder(event.player_id), self.rules.for_pool(pool).model
            person = self.person(account)
            old, had_one = person.standings.get(pool), self.is_rated(person, pool)
            new = person.standings[pool] = model.set(old, event, False, "")
            person.was_set.add(pool)
            if not (had_one and new == old):
                self.moved("set", None, account, pool, old or model.start(), new, bool(old))

        if not (event.if_absent and self.is_rated(person, pool)):
            self.decide(set_rating)

    def on_player_hidden(self, event):
        def hide():
            person = self.person(event.player_id)
            if person.hidden != event.hidden:
                person.hidden = event.hidden
                self.name(person, None)

        self.decide(hide)

    def name(self, person, name, replaced=()):
        person.name, person.named_at, person.replaced = name, self.place, replaced

    def on_player_banned(self, event):
        self.decide(lambda: setattr(self.person(event.player_id), "banned", event.banned))

    def on_player_renamed(self, event):
        replaced_then = []

        def rename():
            person = self.person(event.player_id)
            person.named_at = self.place
            if not person.hidden and person.name != event.name:
                replaced = (*person.replaced[:1], person.name)
                self.name(
                    person, event.name, tuple(it for it in replaced if it and it != event.name)
                )
            person.replaced = tuple(dict.fromkeys((*replaced_then, *person.replaced)))

        self.decide(rename)
        replaced_then += self.person(event.player_id).replaced

    def on_player_merged(self, event):
        old_id, new_id = event.player_id, self.holder(event.into)
        if self.holder(old_id) != old_id or old_id == new_id:
            return None if old_id != new_id == self.holder(old_id) else self.refuse()
        for game in reversed(self.games.values()):
            version = game.versions[-1]
            seated = list(zip(version.accounts, version.contest.side_of, strict=True))
            olds, news = ({n for it, n in seated if self.same(it, who)} for who in (old_id, new_id))
            if game.stands and olds and news and len(olds | news) > 1:
                self.annul(game)
        keeps_old = self.by_games(self.person(old_id), self.person(new_id))
        for (account, table), time in list(self.last_rated.items()):
            if account == old_id:
                self.last_rated[new_id, table] = max(
                    time, self.last_rated.get((new_id, table), time)
                )
        return self.decide(lambda: self.merge(old_id, new_id, keeps_old))

    def by_games(self, old, new):
        def games(person, pool):
            return person.standings[pool].games if self.is_rated(person, pool) else -1

        news = new.has_had | {*new.standings}
        return {
            pool: pool not in news or games(old, pool) > games(new, pool)
            for pool in old.has_had | {*old.standings} | news
        }

    def merge(self, old_id, new_id, decided):
        old, new = self.person(old_id), self.person(new_id)
        decided = self.by_games(old, new) | decided
        for pool, keeps_old in decided.items():
            model = self.rules.for_pool(pool).model
            both = [it.standings[pool] for it in (old, new) if pool in it.standings]
            if both and (keeps_old or pool in old.standings):
                kept = (old if keeps_old else new).standings.get(pool) or model.start()
                names = "games", *COUNTED_AS.values()
                counts = {name: sum(getattr(it, name) for it in both) for name in names}
                joined = replace(kept, **counts, peak=max(it.peak for it in (kept, *both)))
                before, new.standings[pool] = new.standings.get(pool), model.judged(joined)
                self.moved(
                    "merge", None, new_id, pool, before or model.start(), joined, bool(before)
                )
        new.banned, new.hidden = old.banned or new.banned, old.hidden or new.hidden
        if new.hidden:
            self.name(new, None)
        elif old.name and not new.name:
            self.name(new, old.name, old.replaced)
        new.was_set, new.has_had = new.was_set | old.was_set, new.has_had | old.has_had
        del self.people[old_id]
        self.merges.append((self.place, old_id, new_id, decided))

    def on_ruleset_adopted(self, event):
        if self.follows_adoptions:
            self.decide(lambda: setattr(self, "rules", Ruleset.from_definition(event.ruleset)))

    def on_clock_ticked(self, event):
        self.clock = max(self.credible(event.at) or self.now, self.clock or event.at)

    def refuse(self):
        raise Refused

    # What users see

    @property
    def standings(self):
        return {
            (pool, account): standing
            for account, person in self.people.items()
            for pool, standing in person.standings.items()
        }

    @property
    def boards(self):
        return {key: held.rating for key, held in self.standings.items() if self.is_listed(*key)}

    @property
    def names(self):
        return {account: person.name for account, person in self.people.items() if person.name}

    @property
    def pools(self):
        return {pool for pool, who in self.standings if self.is_rated(self.people[who], pool)}

    def is_listed(self, pool, account):
        person, board = self.people[account], self.rules.for_pool(pool).board
        held = person.standings[pool]
        if person.hidden or person.banned or is_alias(account) or not self.is_rated(person, pool):
            return False
        if (held.provisional and hasattr(held, "deviation")) or (
            board and held.games < board.minimum_games
        ):
            return False
        if not (board and board.inactive_after_days and self.clock) or "@" in pool:
            return True
        times = [
            game.versions[-1].time
            for game in self.games.values()
            if game.stands and pool in game.versions[-1].pools
            if any(self.same(it, account) for it in game.versions[-1].accounts)
        ]
        # Somebody without a game is active from when the rating was set, which is just now.
        return not times or self.clock - max(times) <= timedelta(days=board.inactive_after_days)
