from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from everdict.admin_kit import ReadOnlyAdmin, document, link_to_list
from everdict.models import ApiKey, Case, Entry, Membership, Secret, Workspace

admin.site.site_header = admin.site.site_title = "everdict"
admin.site.index_title = "Operations"
admin.site.site_url = None
admin.site.login_template = "admin/sign_in.html"
admin.site.enable_nav_sidebar = False


class Members(admin.TabularInline[Membership, Workspace]):
    model = Membership
    autocomplete_fields = ["user"]
    extra = 0


@admin.register(Workspace)
class WorkspaceAdmin(admin.ModelAdmin[Workspace]):
    list_display = ["slug", "created_at"]
    search_fields = ["slug"]
    inlines = [Members]

    def get_readonly_fields(self, request: HttpRequest, obj: Workspace | None = None) -> list[str]:
        return ["slug"] if obj else []

    def has_delete_permission(self, request: HttpRequest, obj: Workspace | None = None) -> bool:
        return False


class RevocableAdmin(ReadOnlyAdmin):
    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return admin.ModelAdmin.has_delete_permission(self, request, obj)


@admin.register(ApiKey)
class ApiKeyAdmin(RevocableAdmin):
    list_display = fields = ("prefix", "label", "workspace", "role", "created_by", "created_at")
    list_filter = ["workspace", "role"]
    search_fields = ["prefix", "label"]


@admin.register(Secret)
class SecretAdmin(RevocableAdmin):
    list_display = fields = ("name", "workspace", "sandbox", "origins", "updated_at")
    list_filter = ["workspace"]
    search_fields = ["name"]


@admin.register(Entry)
class EntryAdmin(ReadOnlyAdmin):
    list_display = ("name", "version", "kind", "workspace", "inline", "created_at", "deleted_at")
    list_filter = ["kind", "inline", "workspace"]
    search_fields = ["name", "version"]
    fields = [*list_display, "created_by", "tags", "digest", "content", "its_cases"]

    def content(self, entry: Entry) -> str:
        return document(entry.document)

    @admin.display(description="Cases")
    def its_cases(self, entry: Entry) -> str:
        return link_to_list("everdict_case", "Open", dataset__id__exact=entry.pk) if entry.kind == "dataset" else "-"


@admin.register(Case)
class CaseAdmin(ReadOnlyAdmin):
    list_display = ("key", "dataset")
    list_select_related = ["dataset"]
    search_fields = ["key"]
    ordering = ["pk"]
    fields = [*list_display, "digest", "content"]

    def content(self, case: Case) -> str:
        return document(case.document)
