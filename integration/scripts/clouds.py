"""Does with the clouds' and catalogs' own clients what tests need done: clouds.py ACTION ARGUMENT..."""

import asyncio
import json
import os
import sys
from collections.abc import Callable
from datetime import UTC, datetime, timedelta


def container(name: str) -> None:
    """Creates a container, and prints a shared access signature for it."""
    from azure.storage.blob import BlobServiceClient, generate_container_sas

    service = BlobServiceClient.from_connection_string(os.environ["AZURE_STORAGE_CONNECTION_STRING"])
    service.create_container(name)
    account = service.credential
    expiry = datetime.now(UTC) + timedelta(hours=1)
    print(generate_container_sas(account.account_name, name, account.account_key, permission="racwdl", expiry=expiry))


def glue_database(url: str, name: str) -> None:
    import boto3

    boto3.client("glue", endpoint_url=url, region_name="us-east-1").create_database(DatabaseInput={"Name": name})


def glue_table(url: str, name: str) -> None:
    """Prints a table's location, and then its columns."""
    import boto3

    database, table = name.split(".")
    glue = boto3.client("glue", endpoint_url=url, region_name="us-east-1")
    stored = glue.get_table(DatabaseName=database, Name=table)["Table"]["StorageDescriptor"]
    print(stored["Location"])
    for column in stored["Columns"]:
        print(column["Name"], column["Type"])


def unity_table(url: str, name: str) -> None:
    """Prints the same of Unity Catalog."""
    from unitycatalog.client import ApiClient, Configuration, TablesApi

    async def show() -> None:
        async with ApiClient(Configuration(host=url + "/api/2.1/unity-catalog")) as client:
            client.set_default_header("Authorization", "Bearer " + os.environ["UNITY_TOKEN"])
            table = await TablesApi(client).get_table(name)
        print(table.storage_location)
        for column in table.columns:
            print(column.name, column.type_text)

    asyncio.run(show())


def unity_request(path: str, body: str) -> None:
    """Fails unless Unity's own models read a request's body, and write it back without losing anything."""
    from unitycatalog.client import CreateTable
    from unitycatalog.delta.internal.serde import delta_data_type_module
    from unitycatalog.delta.models.delta_assert_table_uuid import DeltaAssertTableUUID
    from unitycatalog.delta.models.delta_struct_type import DeltaStructType

    sent = json.loads(body)
    if "/delta/" in path:
        DeltaAssertTableUUID.model_validate(sent["requirements"][0])
        sent = sent["updates"][0]["columns"]
        fields = [delta_data_type_module.DeltaStructField.from_dict(field) for field in sent["fields"]]
        read = DeltaStructType(type=sent["type"], fields=fields)
    else:
        read = CreateTable.from_dict(sent)
    again = json.loads(json.dumps(read.to_dict()))
    if again != sent:
        sys.exit(f"sent {sent}\nread {again}")


ACTIONS: dict[str, Callable[..., None]] = {
    action.__name__: action for action in (container, glue_database, glue_table, unity_table, unity_request)
}

if __name__ == "__main__":
    ACTIONS[sys.argv[1]](*sys.argv[2:])
