"""Banks from tables and from quiz exports."""

from collections.abc import Mapping
from dataclasses import dataclass

from anchorline.bank.document import Bank
from anchorline.files.banks import BankOptions, ImportedBank, read_bank
from anchorline.files.lms.drafts import DraftOptions, draft_bank
from anchorline.operations.access import Actor
from anchorline.operations.banks import add_version, create_bank, get_bank
from anchorline.operations.context import Context
from anchorline.operations.offload import offload, presumed_size


@dataclass(frozen=True)
class BankImport:
    bank: Bank
    version: int | None
    """None after a dry run, which stores nothing."""
    warnings: list[str]


def import_bank(
    context: Context,
    actor: Actor,
    files: bytes | Mapping[str, bytes],
    options: BankOptions,
    dry_run: bool = False,
) -> BankImport:
    actor.require_admin()
    read = offload(_read, _size(files), context, files, options, None)
    return _create(context, actor, read, dry_run)


def draft_from_export(
    context: Context, actor: Actor, data: bytes, options: DraftOptions, dry_run: bool = False
) -> BankImport:
    actor.require_admin(options.id)
    read = offload(_draft, presumed_size(data), context, data, options)
    return _create(context, actor, read, dry_run)


def import_version(
    context: Context,
    actor: Actor,
    bank_id: str,
    files: bytes | Mapping[str, bytes],
    options: BankOptions,
    activate: bool = True,
    dry_run: bool = False,
) -> BankImport:
    """The active version, updated by the files, as the next version."""
    base, active = get_bank(context, actor, bank_id)
    read = offload(_read, _size(files), context, files, options, base)
    version = None if dry_run else add_version(context, actor, bank_id, read.bank, activate, active)
    return BankImport(read.bank, version, read.warnings)


def _create(context: Context, actor: Actor, read: ImportedBank, dry_run: bool) -> BankImport:
    version = None if dry_run else create_bank(context, actor, read.bank)
    return BankImport(read.bank, version, read.warnings)


def _size(files: bytes | Mapping[str, bytes]) -> int:
    return sum(map(presumed_size, [files] if isinstance(files, bytes) else files.values()))


def _read(
    _context: Context, files: bytes | Mapping[str, bytes], options: BankOptions, base: Bank | None
) -> ImportedBank:
    return read_bank(files, options, base)


def _draft(_context: Context, data: bytes, options: DraftOptions) -> ImportedBank:
    return draft_bank(data, options)
